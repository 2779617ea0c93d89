"""PaddleDetection's detectors with their losses, in small forms of their published recipes."""

import importlib
import sys
from unittest import mock

import numpy as np

from parity import packages
from parity.sources import Model, images

MOCKED = "cv2 pycocotools scipy ppdet.data ppdet.modeling.transformers"
BARE = """
    ppdet ppdet.modeling ppdet.modeling.architectures ppdet.modeling.assigners
    ppdet.modeling.backbones ppdet.modeling.heads ppdet.modeling.necks
    ppdet.modeling.proposal_generator
"""
CLASSES = 5


def folders():
    return {"ppdet": packages.folder("paddledet") / "ppdet"}


def make(path, *arguments, **options):
    module, _, name = f"ppdet.modeling.{path}".rpartition(".")
    return getattr(importlib.import_module(module), name)(*arguments, **options)


def channels(layer):
    return [shape.channels for shape in layer.out_shape]


def nms(threshold):
    """It keeps few boxes, because the order of near ties is down to rounding."""
    return make("layers.MultiClassNMS", 1e-3, 1000, 8, threshold)


def assigners():
    return {
        "static_assigner": make("assigners.atss_assigner.ATSSAssigner", 9, CLASSES),
        "assigner": make("assigners.task_aligned_assigner.TaskAlignedAssigner"),
        "static_assigner_epoch": 1,
    }


def ppyoloe():
    scale = {"width_mult": 0.25, "depth_mult": 0.33}
    backbone = make("backbones.cspresnet.CSPResNet", use_large_stem=True, use_alpha=True, **scale)
    widths = channels(backbone), [768, 384, 192]
    neck = make("necks.custom_pan.CustomCSPPAN", *widths, act="swish", spp=True, **scale)
    options = {"nms": nms(0.7), **assigners()}
    head = make("heads.ppyoloe_head.PPYOLOEHead", channels(neck), CLASSES, **options)
    return make("architectures.ppyoloe.PPYOLOE", backbone, neck, head, None, None)


def picodet():
    backbone = make("backbones.lcnet.LCNet", scale=0.35)
    scales = [1 / 8, 1 / 16, 1 / 32]
    neck = make("necks.lc_pan.LCPAN", channels(backbone), 96, 5, 4, spatial_scales=scales)
    head = make(
        "heads.pico_head.PicoHeadV2",
        make("heads.pico_head.PicoFeat", 96, 96, 4, share_cls_reg=True, use_se=True),
        num_classes=CLASSES,
        fpn_stride=[8, 16, 32, 64],
        loss_class=make("losses.varifocal_loss.VarifocalLoss", False, iou_weighted=True),
        loss_dfl=make("losses.gfocal_loss.DistributionFocalLoss", loss_weight=0.5),
        loss_bbox=make("losses.iou_loss.GIoULoss", 2.5),
        reg_max=7,
        cell_offset=0.5,
        nms=nms(0.6),
        **assigners(),
    )
    return make("architectures.picodet.PicoDet", backbone, neck, head)


def yolox():
    """In training it resizes the images and the boxes, here always to 160."""
    backbone = make("backbones.csp_darknet.CSPDarkNet", "X", 0.33, 0.25)
    neck = make("necks.yolo_fpn.YOLOCSPPAN", 0.33, channels(backbone))
    assigner = make("assigners.simota_assigner.SimOTAAssigner", num_classes=CLASSES, use_vfl=False)
    options = {"l1_epoch": 1, "assigner": assigner, "nms": nms(0.65)}
    head = make("heads.yolo_head.YOLOXHead", CLASSES, 0.25, False, channels(neck), **options)
    sizes = {"input_size": [128, 128], "size_range": [5, 5]}
    return make("architectures.yolox.YOLOX", backbone, neck, head, **sizes)


def faster_rcnn():
    """With an FPN. Its BatchNorms train, so that their statistics are compared too."""
    backbone = make("backbones.resnet.ResNet", 18, freeze_norm=False)
    neck = make("necks.fpn.FPN", channels(backbone), 32)
    anchors = {"anchor_sizes": [[12], [20], [32], [48], [64]], "strides": [4, 8, 16, 32, 64]}
    # On the CPU, Paddle's gradient of an aligned roi_align is wrong for a box under one cell.
    proposals = {"pre_nms_top_n": 20, "post_nms_top_n": 24, "nms_thresh": 0.7, "min_size": 8.0}
    options = {"train_proposal": proposals | {"topk_after_collect": True}, "in_channel": 32}
    rpn = make("proposal_generator.rpn_head.RPNHead", anchors, test_proposal=proposals, **options)
    pooling = {"resolution": 3, "spatial_scale": [1 / 4, 1 / 8, 1 / 16, 1 / 32], "aligned": True}
    pooling |= {"sampling_ratio": 2, "canonical_size": 32}
    assigner = make("proposal_generator.target_layer.BBoxAssigner", 16, num_classes=CLASSES)
    hidden = make("heads.bbox_head.TwoFCHead", 32, 32, 3)
    head = make("heads.bbox_head.BBoxHead", hidden, 32, pooling, assigner, num_classes=CLASSES)
    decode = make("layers.RCNNBox", num_classes=CLASSES)
    post_process = make("post_process.BBoxPostProcess", CLASSES, decode, nms(0.5))
    return make("architectures.faster_rcnn.FasterRCNN", backbone, rpn, head, post_process, neck)


def _as_int(tensor):
    return int(tensor.item())


def with_old_numbers(layer, inputs):
    """paddledet 2.6 was written when a number had the shape [1], so Paddle 2.6 needs help.

    It refuses to concatenate 0-D tensors, and with NumPy 2 to read a vector of one as an index.
    Our side gets no help, as it has no module called paddle.
    """
    paddle = sys.modules.get("paddle")
    if paddle is None:
        return layer(*inputs)
    concat = paddle.concat

    def lenient(x, axis=0):
        return concat([each if each.ndim else each.reshape([1]) for each in x], axis)

    with (
        mock.patch.object(paddle, "concat", lenient),
        mock.patch.multiple(paddle.Tensor, __index__=_as_int, __int__=_as_int),
    ):
        return layer(*inputs)


def batch(random, counts, side, epoch=0, padded=True):
    """An image for each count of objects. They are padded to one length, or else in lists."""
    shape = len(counts), max(counts)
    corners = random.uniform(0, side / 2, (*shape, 2))
    boxes = np.concatenate([corners, corners + random.uniform(side / 5, side / 2, (*shape, 2))], -1)
    is_real = (np.arange(shape[1]) < np.array(counts)[:, None])[..., None]
    labels = {
        "gt_bbox": (boxes * is_real).astype("float32"),
        "gt_class": (random.integers(0, CLASSES, (*shape, 1)) * is_real).astype("int32"),
        "pad_gt_mask": is_real.astype("float32"),
    }
    if not padded:
        labels = {
            key: [row[:n] for row, n in zip(rows, counts, strict=True)]
            for key, rows in labels.items()
        }
    sizes = {
        "im_id": np.arange(len(counts))[:, None],
        "im_shape": np.full((len(counts), 2), side, "float32"),
        "scale_factor": random.uniform(0.7, 1.5, (len(counts), 2)).astype("float32"),
    }
    return [{"image": images(random, len(counts), side)[0], "epoch_id": epoch, **labels, **sizes}]


# PP-YOLOE and PicoDet assign targets by ATSS in their first epochs, and then by task alignment.
MODELS = {
    "PPYOLOE_ATSS": Model("ppyoloe()", "batch(random, [3, 1, 0, 2], 128)"),
    "PPYOLOE": Model("ppyoloe()", "batch(random, [3, 1, 0, 2], 128, 1)"),
    "PicoDet_ATSS": Model("picodet()", "batch(random, [3, 1, 0, 2], 192)"),
    "PicoDet": Model("picodet()", "batch(random, [3, 1, 0, 2], 192, 1)"),
    "YOLOX": Model("yolox()", "batch(random, [3, 1, 2], 128, 1, False)"),
    "FasterRCNN": Model(
        "faster_rcnn()", "batch(random, [3, 2], 64, 0, False)", "with_old_numbers(layer, inputs)"
    ),
}
