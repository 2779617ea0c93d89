"""Every model of PaddleSeg, and its losses. Between them the models use each backbone's file."""

import importlib
import sys
import tempfile
import types
from unittest import mock

from parity import packages
from parity.sources import Model, images

MOCKED = """
    cv2 scipy paddleseg.core paddleseg.cvlibs.builder paddleseg.cvlibs.config
    paddleseg.utils.download paddleseg.utils.env paddleseg.utils.logger paddleseg.utils.metrics
    paddleseg.utils.visualize
"""
BARE = "paddleseg"
CLASSES = 4


def folders():
    return {"paddleseg": packages.folder("paddleseg") / "paddleseg"}


def build(expression):
    """Among the names that PaddleSeg registers. `N` is the number of classes."""
    models = importlib.import_module("paddleseg.models")
    manager = importlib.import_module("paddleseg.cvlibs.manager")
    paddle = models.fcn.paddle  # whichever framework this is
    # Stand-ins for OpenCV's edge detector, and for an operator that PaddleSeg has users compile.
    models.gscnn.cv2.Canny = lambda image, *_: (image[..., 0] > 128) * 255
    sys.modules["ms_deform_attn"] = types.SimpleNamespace(ms_deform_attn=attention_in(paddle))
    names = {"N": CLASSES, "nn": paddle.nn}
    for group in (manager.MODELS, manager.BACKBONES, manager.LOSSES):
        names |= group.components_dict
    # Paddle has no SyncBatchNorm for the CPU. In one process, it is an ordinary one.
    sync = paddle.nn.BatchNorm2D if paddle.__name__ == "paddle" else paddle.nn.SyncBatchNorm
    with mock.patch.object(paddle.nn, "SyncBatchNorm", sync), tempfile.TemporaryDirectory() as to:
        # The vision transformers insist on a file of weights.
        for name, key in {"PRETRAINED": "pos_embed", "NO_WEIGHTS": "other"}.items():
            names[name] = f"{to}/{name}.pdparams"
            paddle.save({key: paddle.ones([1, 5, 32])}, names[name])
        return eval(expression, vars(models.backbones) | names)


def attention_in(paddle):
    def attention(value, shapes, starts, locations, weights, step):
        """Depends on each operand, though it is not deformable attention."""
        mixed = paddle.sum(paddle.sum(locations, -1) * weights, [3, 4])
        return paddle.flatten(paddle.unsqueeze(mixed, -1) * paddle.mean(value, 1, True), 2)

    return attention


def labelled(random):
    """Images, and their labels, of which some are ignored."""
    labels = random.integers(CLASSES + 1, size=(2, 12, 12))
    labels[labels == CLASSES] = 255
    return [*images(random, 2, 12), labels]


RESNET = "ResNet18_vd(output_stride=16)"
WIDE = "ResNet50_vd(output_stride=16)"  # for a head that insists on 1024 and 2048 channels
VIT = "VisionTransformer(64, 16, 3, 32, 4, 2, final_norm=True, pretrained=PRETRAINED)"
SWIN = "SwinTransformer(embed_dim=16, depths=[2] * 4, num_heads=[1, 2, 2, 4], window_size=3)"
KNET_UPDATE = """dict(num_classes=N, num_heads=2, feedforward_channels=32, in_channels=16,
    out_channels=16, conv_kernel_size=1,
    kernel_updator_cfg=dict(in_channels=16, feat_channels=16))"""
KNET_GENERATE = "dict(head_layer='FCNKernelHead', in_channels=512, channels=16, num_classes=N)"
ADAPTER = """ViTAdapter(224, 2, 8, deform_num_heads=2, init_values=0.5, embed_dim=32, depth=4,
    interaction_indexes=[[0, 0], [1, 1], [2, 2], [3, 3]])"""

# A model's arguments, and then the side and the number of its images unless they are 64 and 4.
_MODELS = {
    "ANN": f"N, {RESNET}, key_value_channels=16, inter_channels=32",
    "AttentionUNet": ("N", 32, 4),
    "BiSeNetV2": "N",
    "BiseNetV1": f"N, {RESNET}",
    "CCNet": f"N, {RESNET}",
    "DANet": f"N, {RESNET}, [3]",
    "DDRNet_23": ("num_classes=N", 128, 4),
    "DecoupledSegNet": f"N, {RESNET}",
    "DeepLabV3": "N, Xception41_deeplab(), [1], [1, 2], 16",
    "DeepLabV3P": f"N, {RESNET}",
    "DMNet": "N, ShuffleNetV2_x0_5(), 16",
    "DNLNet": f"N, {RESNET}, enable_auxiliary_loss=False",
    "EMANet": f"N, {RESNET}, ema_channels=32, gc_channels=16, enable_auxiliary_loss=False",
    "ENCNet": f"N, {RESNET}, num_codes=4, mid_channels=16, add_lateral=True",
    "ENet": "N",
    "ESPNetV1": "19",
    "ESPNetV2": "N * 4",
    "FastFCN": f"N, {RESNET}, 4, 16",
    "FastSCNN": "N",
    "FCN": "N, HRNet_W18_Small_V1(has_se=True, use_psa=True)",
    "GCNet": f"N, {RESNET}, gc_channels=32",
    "GINet": (f"N, {WIDE}", 64, 2),
    "GloRe": f"N, {RESNET}, gru_num_state=8, gru_num_node=4",
    "GSCNN": f"N, {RESNET}",
    "HarDNet": ("N", 128, 4),
    "HRNetW48Contrast": "240, N, HRNet_W18_Small_V1(), 0.1, 16",
    "ISANet": f"N, {RESNET}, isa_channels=16, down_factor=(2, 2), enable_auxiliary_loss=False",
    "KNet": f"N, {RESNET}, [3], {KNET_UPDATE}, {KNET_GENERATE}, 2",
    "LinearSegmenter": f"N, {VIT}",
    "LPSNet": "[1, 2, 2, 2, 2], [8, 8, 16, 16, 16], [1.0, 0.5, 0], N",
    "LRASPP": "N, MobileNetV3_small_x0_35()",
    "MaskFormer": ("N, SwinTransformer_tiny_patch4_window7_224_maskformer()", 64, 1),
    "MaskSegmenter": f"N, {VIT}, 32, 1, 2",
    "MLATransformer": f"N, [16, 32, 64, 128], {SWIN}, 16, 8",
    "MobileSeg": "N, GhostNet_x0_5()",
    "MscaleOCRNet": ("N, HRNet_W18_Small_V1(), mscale=[0.5, 1.0]", 96, 2),
    "OCRNet": "N, UHRNet_W18_Small(), [0], 16, 8",
    "PFPNNet": f"N, {RESNET}, [0, 1, 2, 3], 16, fpn_inplanes=[64, 128, 256, 512]",
    "PointRend": f"""N, {RESNET}, [0, 1, 2, 3], [64, 128, 256, 512], point_num_points=16,
        point_subdivision_num_points=32""",
    "PortraitNet": "N, MobileNetV2_x1_0()",
    "PPHumanSegLite": "N",
    "PPLiteSeg": "N, STDC1(relative_lr=0.1)",
    "PPMobileSeg": ("N, MobileSeg_Tiny(out_feat_chs=[32, 64, 128])", 128, 4),
    "PSPNet": "N, Lite_HRNet_18(freeze_norm=False), pp_out_channels=16",
    "RTFormer": ("N, base_channels=16, spp_channels=16, head_channels=16, cross_size=4", 128, 4),
    "SegFormer": "N, MixVisionTransformer_B0(), 16",
    "SegmentationTransformer": f"N, {VIT}, [0, 1, 2, 3]",
    "SegNet": ("N", 64, 2),
    "SegNeXt": "MSCAN(depths=[1] * 4), dict(channels=16, ham_channels=16, num_groups=4), N",
    "SFNet": f"N, {RESNET}, [0, 1, 2, 3], True",
    "SINet": "",
    "STDCSeg": "N, STDC1()",
    "TopFormer": ("N, TopTransformer_Tiny()", 128, 4),
    "U2Net": ("N", 64, 4),
    "U2Netp": ("N", 64, 2),
    "UNet": ("N, use_deconv=True", 32, 2),
    "UNet3Plus": ("num_classes=N, is_deepsup=True", 32, 2),
    "UNetPlusPlus": ("N", 32, 4),
    "UPerNet": """N, HighResolutionTransformer(stage3_num_modules=1, stage4_num_modules=1),
        [0], 16""",
    "UPerNetCAE": (
        """N, CAE(64, depth=4, init_values=0.1, use_rel_pos_bias=True, qkv_bias=True,
        pretrained=NO_WEIGHTS), [0, 1, 2, 3], 16, 16, 768, [768] * 4""",
        64,
        4,
    ),
    "UPerNetViTAdapter": f"N, {ADAPTER}, [0, 1, 2, 3], 16",
}
_LOSSES = {
    "BCELoss": "'dynamic'",
    "BootstrappedCrossEntropyLoss": "20, 1.5",
    "CrossEntropyLoss": "[1.0, 2.0, 3.0, 4.0], top_k_percent_pixels=0.5",
    "DiceLoss": "",
    "LovaszSoftmaxLoss": "",
    "MultiClassFocalLoss": "N",
    "OhemCrossEntropyLoss": "0.2, 50",
    "RMILoss": "N, 2",
}


def _model(name, arguments, side=64, batch=4):
    expression = f"{name}({arguments})"
    # Paddle 2.6 cannot run PointRend in eval mode, which concatenates 0-D tensors.
    in_eval = "" if name == "PointRend" else None
    return Model(f"build({expression!r})", f"images(random, {batch}, {side})", call_in_eval=in_eval)


def _loss(name, arguments):
    """After a convolution, whose gradient shows the loss's."""
    layers = f"nn.LayerList([nn.Conv2D(3, N, 1), {name}({arguments})])"
    return Model(
        f"build({layers!r})", "labelled(random)", "layer[1](layer[0](inputs[0]), inputs[1])"
    )


MODELS = {
    name: _model(name, *row) if isinstance(row, tuple) else _model(name, row)
    for name, row in _MODELS.items()
}
MODELS |= {name: _loss(name, arguments) for name, arguments in _LOSSES.items()}
