"""Small models with the operators that mark out video, 3-D, audio and generative models."""

import paddle
from paddle import nn
from paddle.static import InputSpec

from parity.models.deployed.exporting import Deployable

CLASSES = 5


def block(inputs, outputs, stride=1):
    convolution = nn.Conv2D(inputs, outputs, 3, stride, 1, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(outputs), nn.ReLU())


class TSM(Deployable):
    """Classifies clips, whose frames are in the batch, by shifting channels between frames."""

    FRAMES = 4

    def __init__(self):
        super().__init__()
        self.stem = block(3, 16, stride=2)
        self.blocks = nn.LayerList(block(16, 16) for _ in range(2))
        self.classifier = nn.Linear(16, CLASSES)

    def forward(self, frames):
        x = self.stem(frames)
        for each in self.blocks:
            x = x + each(nn.functional.temporal_shift(x, self.FRAMES, 1 / 8))
        return [self.classifier(x.mean([2, 3])).reshape([-1, self.FRAMES, CLASSES]).mean(1)]


class VNet(Deployable):
    """Segments a volume, with one level down and up."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv3D(1, 4, 3, padding="SAME"), nn.BatchNorm3D(4), nn.ELU())
        self.down = nn.Sequential(nn.MaxPool3D(2), nn.Conv3D(4, 8, 3, padding=1), nn.PReLU(8))
        self.up = nn.Conv3DTranspose(8, 4, 2, stride=2)
        self.classifier = nn.Conv3D(8, CLASSES, 1)

    def specs(self):
        return [InputSpec([None, 1, None, None, None], "float32", "volume")]

    def draw(self, random, size):
        return [random.normal(size=(size[0], 1, *size[1:])).astype("float32")]

    def forward(self, volume):
        x = self.stem(volume)
        return [self.classifier(paddle.concat([x, self.up(self.down(x))], 1))]


class SoundClassifier(Deployable):
    """Filters a waveform, so that a gradient passes through the spectrogram that follows."""

    WINDOW = 32

    def __init__(self):
        super().__init__()
        self.filter = nn.Conv1D(1, 1, 5, bias_attr=False)
        self.bands = nn.Conv1D(self.WINDOW // 2 + 1, 16, 3)
        self.classifier = nn.Linear(16, CLASSES)

    def specs(self):
        return [InputSpec([None, None], "float32", "waveform")]

    def draw(self, random, size):
        return [random.normal(size=size).astype("float32")]

    def forward(self, waveform):
        filtered = self.filter(waveform.unsqueeze(1)).squeeze(1)
        spectrum = paddle.signal.stft(filtered, self.WINDOW, hop_length=8, center=False)
        levels = paddle.log(spectrum.abs() ** 2 + 0.1)
        return [self.classifier(nn.functional.relu(self.bands(levels)).mean(2))]


class Generator(Deployable):
    """Adds noise to its features, as StyleGAN does.

    No two frameworks draw the same noise, so its strength is an input, which is 0. The first
    output is the noise's first two moments, rounded so that every draw gives the same.
    """

    def __init__(self):
        super().__init__()
        self.up = nn.Sequential(
            nn.Conv2DTranspose(8, 16, 4, 4), nn.InstanceNorm2D(16), nn.LeakyReLU(0.25)
        )
        self.colours = nn.Sequential(nn.Conv2D(16, 12, 3, padding=1), nn.PixelShuffle(2), nn.Tanh())

    def specs(self):
        latent = InputSpec([None, 8, None, None], "float32", "latent")
        return [latent, InputSpec([1], "float32", "strength")]

    def draw(self, random, size):
        latent = random.normal(size=(size[0], 8, *size[1:])).astype("float32")
        return [latent, 0 * latent[0, 0, 0, :1]]

    def forward(self, latent, strength):
        x = self.up(latent)
        noise = paddle.randn(paddle.shape(x), latent.dtype)
        moments = paddle.stack([noise.mean(), (noise * noise).mean()])
        return [(4 * moments).round(), self.colours(x + strength * noise)]


MODELS = {"tsm": TSM, "vnet": VNet, "sound_classifier": SoundClassifier, "gan": Generator}
