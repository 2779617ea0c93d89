"""PaddleDetection's two-stage, anchor-based and deformable detectors, from its classes.

Each returns its boxes and their counts, and then its head's predictions, which train.
"""

import numpy as np
import paddle
from paddle.static import InputSpec

from parity.models.deployed.exporting import Deployable
from parity.models.deployed.imports import Imports

Imports(
    mocked="""
        cv2 pycocotools scipy ppdet.data ppdet.engine ppdet.metrics ppdet.model_zoo
        ppdet.modeling.architectures ppdet.modeling.mot ppdet.slim
    """,
    edits={
        # These have fixed widths.
        "ppdet.modeling.backbones.resnet": {
            "[64, 128, 256, 512]": "[8, 16, 24, 32]",
            "18: [2, 2, 2, 2]": "18: [1, 1, 1, 1]",
        },
        "ppdet.modeling.backbones.dla": {
            "[1, 1, 1, 2, 2, 1], [16, 32, 64, 128, 256, 512]": "[1] * 6, [4, 8, 8, 12, 16, 24]"
        },
        "ppdet.modeling.necks.yolo_fpn": {"512 // ": "32 // "},
        # These were written when an element of a vector had the shape [1].
        "ppdet.modeling.proposal_generator.rpn_head": {
            "paddle.shape(topk_rois)[0])": "paddle.shape(topk_rois)[0:1].astype('int32'))"
        },
        "ppdet.modeling.post_process": {
            "bbox_num_i = bbox_num[i]": "bbox_num_i = bbox_num[i:i + 1]",
            "scale_factor[i][0], scale_factor[i][1]": "scale_factor[i, 0:1], scale_factor[i, 1:2]",
        },
    },
).install()

from ppdet import modeling  # noqa: E402
from ppdet.modeling import layers, ops  # noqa: E402

CLASSES, MOST_BOXES, FEWEST_BOXES = 4, 200, 12


def _multiclass_nms(boxes, scores, rois_num=None, background_label=-1, **options):
    limits = [options[name] for name in ["score_threshold", "nms_top_k", "keep_top_k"]]
    rules = [options[name] for name in ["nms_threshold", "normalized", "nms_eta"]]
    found, _, counts = paddle._C_ops.multiclass_nms3(
        boxes, scores, rois_num, *limits, *rules, background_label
    )
    return found, counts, None


if paddle.__version__ >= "3":  # paddledet 2.6 appends these operators in a way that PIR lacks
    ops.multiclass_nms = _multiclass_nms
    for name in ["box_coder", "matrix_nms", "prior_box"]:
        setattr(ops, name, getattr(paddle.vision.ops, name))


def channels(layer):
    return [shape.channels for shape in layer.out_shape]


def nms(threshold):
    return layers.MultiClassNMS(threshold, 400, MOST_BOXES, 0.45)


class Detector(Deployable):
    def specs(self):
        extras = [InputSpec([None, 2], "float32", name) for name in ["im_shape", "scale_factor"]]
        return super().specs() + extras

    def draw(self, random, size):
        shapes = np.tile(size[1:], (size[0], 1)).astype("float32")
        factors = random.uniform(0.7, 1.5, shapes.shape).astype("float32")
        return [*super().draw(random, size), shapes, factors]

    def forward(self, image, im_shape, scale_factor):
        predictions, context = self.predict(image, im_shape)
        found = self.detect(predictions, context, im_shape, scale_factor)
        return [*found, *predictions]

    def trained_outputs(self, image, im_shape, scale_factor):
        return self.predict(image, im_shape)[0]

    def settle(self, runs):
        """The threshold, and not the limit on their number, must decide which boxes are found."""
        counts = np.concatenate([run[1] for run in runs])
        return counts.max() < MOST_BOXES and min(len(run[0]) for run in runs) >= FEWEST_BOXES


class FasterRCNN(Detector):
    """With an FPN, and a ResNet whose BatchNorms and first stage are frozen."""

    GRADIENTS = "float32"  # its anchors are in that
    WIDTH = 16
    SAMPLES = 2  # along a bin's side. With 0, "by its size", Paddle pools an empty box to NaN.

    def __init__(self):
        super().__init__()
        self.backbone = modeling.ResNet(18, ch_in=8)
        self.neck = modeling.FPN(channels(self.backbone), self.WIDTH)
        anchors = {"anchor_sizes": [[10], [16], [32], [48], [64]], "strides": [4, 8, 16, 32, 64]}
        proposals = {"pre_nms_top_n": 30, "post_nms_top_n": 50, "nms_thresh": 0.7}
        # On the CPU, Paddle's gradient of an aligned roi_align is wrong for a box under one cell.
        proposals["min_size"] = 8.0
        self.rpn_head = modeling.RPNHead(anchors, test_proposal=proposals, in_channel=self.WIDTH)
        head = modeling.TwoFCHead(self.WIDTH, 32, resolution=3)
        self.bbox_head = modeling.BBoxHead(head, 32, self.pooling(3), num_classes=CLASSES)
        decode = layers.RCNNBox(num_classes=CLASSES)
        self.post_process = modeling.BBoxPostProcess(CLASSES, decode, nms(0.45))

    def can_serve(self, inputs):
        """Paddle 3 cannot join a tensor array whose elements differ in length."""
        return paddle.__version__ < "3" or len(inputs[0]) == 1

    def draw(self, random, size):
        """A fourth number in the size is the side to which the last image is cropped."""
        image, shapes, factors = super().draw(random, size[:3])
        if len(size) > 3:
            shapes[-1] = size[3]
        return [image, shapes, factors]

    def is_steady(self, inputs):
        """The predictions are in the order of the proposals' scores, so none may be near a tie."""
        image, shapes, _ = map(paddle.to_tensor, inputs)
        a, b = (self.predict(image * factor, shapes)[0][1] for factor in (1 - 2e-4, 1 + 2e-4))
        return a.shape == b.shape and bool((a - b).abs().max() < 1e-2)

    def settle(self, runs):
        """A third run's last image must give no box, for which the model puts one of score 0."""
        return super().settle(runs) and all(run[0][-1, 1] == 0 for run in runs[2:])

    def pooling(self, resolution):
        scales = [1 / 4, 1 / 8, 1 / 16, 1 / 32]
        options = {"resolution": resolution, "spatial_scale": scales, "aligned": True}
        # The canonical size is so that small images use every level.
        return options | {"sampling_ratio": self.SAMPLES, "canonical_size": 32}

    def spreads(self):
        rpn, head = self.rpn_head, self.bbox_head
        return {
            rpn.rpn_rois_score: 1,
            rpn.rpn_rois_delta: 0.3,
            head.bbox_score: 1.2,
            head.bbox_delta: 1,
        }

    def predict(self, image, im_shape):
        features = self.neck(self.backbone({"image": image}))
        rois, counts, _ = self.rpn_head(features, {"im_shape": im_shape})
        predictions, _ = self.bbox_head(features, rois, counts, None)
        return list(predictions), (features, rois, counts)

    def detect(self, predictions, context, im_shape, scale_factor):
        boxes, counts, _ = self.post_process(predictions, context[1:], im_shape, scale_factor)
        return self.post_process.get_pred(boxes, counts, im_shape, scale_factor)[1:]


class MaskRCNN(FasterRCNN):
    """Its third output is the masks, and its last their probabilities before they are pasted."""

    SAMPLES = 0

    def __init__(self):
        super().__init__()
        head = modeling.MaskFeat(self.WIDTH, 8, num_convs=1)
        self.mask_head = modeling.MaskHead(head, self.pooling(4), num_classes=CLASSES)
        self.paste = modeling.MaskPostProcess()

    def spreads(self):
        return super().spreads() | {self.mask_head.mask_fcn_logits: 2}

    def forward(self, image, im_shape, scale_factor):
        predictions, context = self.predict(image, im_shape)
        boxes, counts, _ = self.post_process(predictions, context[1:], im_shape, scale_factor)
        boxes = boxes.detach()
        small = self.mask_head(context[0], boxes, counts, {"scale_factor": scale_factor})
        _, boxes, counts = self.post_process.get_pred(boxes, counts, im_shape, scale_factor)
        masks = self.paste(small, boxes, counts, self.post_process.get_origin_shape())
        return [boxes, counts, masks, *predictions, small]

    def trained_outputs(self, *inputs):
        return self(*inputs)[3:]


class PPYOLOv2(Detector):
    """With deformable convolution in the last stage, an IoU-aware head and Matrix NMS."""

    def __init__(self):
        super().__init__()
        options = {"freeze_norm": False, "freeze_at": -1, "dcn_v2_stages": [3]}
        self.backbone = modeling.ResNet(18, 8, "d", return_idx=[1, 2, 3], **options)
        self.neck = modeling.PPYOLOPAN(channels(self.backbone), conv_block_num=2, spp=True)
        self.head = modeling.YOLOv3Head(channels(self.neck), num_classes=CLASSES, iou_aware=True)
        decode = layers.YOLOBox(CLASSES, conf_thresh=0.01, scale_x_y=1.05)
        suppress = layers.MatrixNMS(0.3, 0.35, -1, MOST_BOXES, background_label=-1)
        self.post_process = modeling.BBoxPostProcess(CLASSES, decode, suppress)

    def spreads(self):
        return dict.fromkeys(self.head.yolo_outputs, 0.7)

    def predict(self, image, im_shape):
        return self.head(self.neck(self.backbone({"image": image}))), None

    def detect(self, predictions, context, im_shape, scale_factor):
        return self.post_process(predictions, self.head.mask_anchors, im_shape, scale_factor)[:2]


class CenterNet(Detector):
    """With DLA and its deformable neck. It takes one image, and finds a fixed number of boxes."""

    def __init__(self):
        super().__init__()
        self.backbone = modeling.DLA()
        self.neck = modeling.CenterNetDLAFPN(channels(self.backbone))
        self.head = modeling.CenterNetHead(self.neck.out_channel, CLASSES, head_planes=16)
        self.post_process = modeling.CenterNetPostProcess(max_per_img=30)

    def spreads(self):
        offsets = [each for name, each in self.neck.named_sublayers() if name.endswith("_offset")]
        return dict.fromkeys([*offsets, self.head.heatmap[2].conv], 0.5)

    def predict(self, image, im_shape):
        maps = self.head(self.neck(self.backbone({"image": image})), None)
        return [maps["heatmap"], maps["size"], maps["offset"]], None

    def detect(self, predictions, context, im_shape, scale_factor):
        heatmap, size, offset = predictions
        return self.post_process(heatmap, size, offset, im_shape[:1], scale_factor[:1])[:2]


class AnchorDetector(Detector):
    def spreads(self):
        return dict.fromkeys([*self.head.box_convs, *self.head.score_convs], 1)

    def predict(self, image, im_shape):
        (boxes, scores), anchors = self.head(self.backbone({"image": image}), image)
        return [*boxes, *scores], anchors

    def detect(self, predictions, context, im_shape, scale_factor):
        levels = len(context)
        pair = predictions[:levels], predictions[levels:]
        return self.post_process(pair, context, im_shape, scale_factor)[:2]


class SSD(AnchorDetector):
    """With a narrow MobileNetV1. It decodes with box_coder, as older exports do."""

    def __init__(self):
        super().__init__()
        self.backbone = modeling.MobileNet(scale=0.125)
        anchors = {"steps": [0, 0, 0], "aspect_ratios": [[2.0], [2.0, 3.0], [2.0]]}
        anchors |= {"min_sizes": [10.0, 24.0, 40.0], "max_sizes": [24.0, 40.0, 60.0]}
        self.head = modeling.SSDHead(CLASSES, channels(self.backbone), anchors)
        decode = layers.SSDBox(use_fuse_decode=True)
        self.post_process = modeling.BBoxPostProcess(CLASSES, decode, nms(0.7))


class BlazeFace(AnchorDetector):
    def __init__(self):
        super().__init__()
        single = [[8, 8], [8, 16, 2]]
        double = [[16, 8, 24, 2], [24, 8, 24, 2], [24, 8, 24], [24, 8, 24]]
        self.backbone = modeling.BlazeNet(single, double, act="relu")
        anchors = {"steps": [8.0, 16.0], "aspect_ratios": [[1.0], [1.0]], "flip": False}
        anchors |= {"min_sizes": [[16.0, 24.0], [32.0, 48.0, 64.0]], "max_sizes": [[], []]}
        self.head = modeling.FaceHead(1, channels(self.backbone), anchors)
        self.post_process = modeling.BBoxPostProcess(1, layers.SSDBox(), nms(0.8))


MODELS = {
    "faster_rcnn": FasterRCNN,
    "mask_rcnn": MaskRCNN,
    "ppyolo_v2": PPYOLOv2,
    "centernet": CenterNet,
    "ssd": SSD,
    "blazeface": BlazeFace,
}
