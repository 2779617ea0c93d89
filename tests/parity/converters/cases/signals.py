"""Fourier transforms, frames and complex numbers. A complex result is returned as pairs."""

import paddle

from parity.converters.case import NOT_IN_ONNX, Input, function, op, static

WAVE = Input([None, (8, 11)])
PLANE = Input([2, (3, 4), (4, 5)])
PAIRS = Input([(3, 2), (4, 5), 2])
WINDOW = Input([4], low=0.5, high=1, gradient=False)
EXP = (2e-7, "Paddle's complex exp is in float32")


def of_reals(name, *calls, x=PLANE, **options):
    def results(x):
        return [paddle.as_real(call(x)) for call in calls]

    return function(name, results, x, **options)


def of_pairs(name, *calls, **options):
    def results(x):
        outputs = [call(paddle.as_complex(x)) for call in calls]
        return [paddle.as_real(each) if paddle.is_complex(each) else each for each in outputs]

    return function(name, results, PAIRS, **options)


def stft_op(x, window, **attributes):
    inputs = {"X": x, "Window": window}
    out = op("stft", inputs, {"Out": "complex128"}, n_fft=4, hop_length=2, **attributes)
    return paddle.as_real(out["Out"])


def there_and_back(x):
    return paddle.signal.istft(paddle.signal.stft(x, 4, 2) * 2, 4, 2)


CASES = [
    of_reals(
        "rfft", lambda x: paddle.fft.rfft(x), lambda x: paddle.fft.rfft(x, axis=1, norm="ortho")
    ),
    of_reals("rfft2", lambda x: paddle.fft.rfft2(x, norm="forward")),
    of_reals("fft_of_reals", lambda x: paddle.fft.fft(x), lambda x: paddle.fft.ifft2(x)),
    of_reals("ihfft", lambda x: paddle.fft.ihfft(x)),
    of_reals("rfft_padded", lambda x: paddle.fft.rfft(x, 8), x=Input([None, 5])),
    of_pairs("fft", lambda z: paddle.fft.fft2(z), lambda z: paddle.fft.ifft(z, norm="ortho")),
    of_pairs("irfft", lambda z: paddle.fft.irfft(z), lambda z: paddle.fft.irfft2(z, norm="ortho")),
    of_pairs("hfft", lambda z: paddle.fft.hfft(z, norm="forward")),
    function(
        "irfft_odd",
        lambda x: paddle.fft.irfft2(paddle.as_complex(x), [3, 5]),
        Input([None, 3, 3, 2]),
    ),
    of_pairs(
        "parts", lambda z: z.real(), lambda z: z.imag(), lambda z: z.conj(), lambda z: z.abs()
    ),
    of_pairs("angle", lambda z: z.angle()),
    of_pairs("arithmetic", lambda z: z * z + z, lambda z: z * 0.5 + 0.25, lambda z: z / (z + 5)),
    of_pairs("sum", lambda z: z.sum(0)),
    of_pairs(
        "mean", lambda z: z.mean(1), releases=["3.3.1"], cannot={"export": "torch fixes the count"}
    ),
    function(
        "complex", lambda x, y: paddle.as_real(paddle.complex(x, y)), WAVE, Input([1, (8, 11)])
    ),
    of_reals(
        "phase", lambda x: paddle.exp(x * 1j), releases=["3.3.1"], tolerance=EXP, **NOT_IN_ONNX
    ),
    function(
        "frame",
        lambda x: [
            paddle.signal.frame(x, 4, 3),
            paddle.signal.frame(x.T, 3, 2, axis=0),
            paddle.signal.frame(x[0], 4, 2, axis=0),
        ],
        WAVE,
    ),
    function(
        "overlap_add",
        lambda x: [
            paddle.signal.overlap_add(x, 2),
            paddle.signal.overlap_add(x, 1, axis=0),
            paddle.signal.overlap_add(x[0], 3, axis=0),
        ],
        PLANE,
    ),
    # The product makes it contiguous. 2.6.2's dynamic as_real misreads a tensor that is not.
    of_reals("stft", lambda x: paddle.signal.stft(x, 4, 2) * 2, x=WAVE),
    function("istft", there_and_back, Input([2, 8])),
    static(
        "stft_op",
        lambda x, w: [stft_op(x, w, normalized=flag, onesided=True) for flag in (False, True)],
        Input([2, 9]),
        WINDOW,
        releases=["2.6.2"],
    ),
    function(
        "stft_op",
        lambda x, window: paddle.as_real(paddle._C_ops.stft(x, window, 4, 2, True, True)),
        Input([None, 9]),
        WINDOW,
        releases=["3.3.1"],
    ),
]
