"""PaddleClas's backbones: the smallest member of each file's family, on a small input."""

import importlib
from dataclasses import replace

from parity import packages
from parity.sources import Model, images  # noqa: F401 (the models' expressions name it)

MOCKED = "paddleclas.ppcls.utils.download paddleclas.ppcls.utils.logger"
BARE = """
    paddleclas paddleclas.ppcls paddleclas.ppcls.arch paddleclas.ppcls.arch.backbone
    paddleclas.ppcls.arch.backbone.legendary_models paddleclas.ppcls.arch.backbone.variant_models
    paddleclas.ppcls.utils
"""


CAE = {
    **{"pretrained": False, "class_num": 10, "img_size": 64, "init_values": 0.1},
    **{"enable_linear_eval": False, "model_key": "", "model_ema": {}},
}


WIDE = {"widen_factor": 2, "depth": 10, "dropout": 0.0, "num_classes": 10}


def folders():
    return {"paddleclas": packages.folder("paddleclas") / "paddleclas"}


def backbone(file, name, **options):
    module = importlib.import_module(f"paddleclas.ppcls.arch.backbone.{file}")
    return getattr(module, name)(**options)


def _models(folder, table):
    """Each row has a file, a model, its input's side and batch, and its options if it has any."""
    models = {}
    for row in table.strip().splitlines():
        file, name, side, batch, *options = row.split(maxsplit=4)
        arguments = options[0] if options else "class_num=10"
        build = f"backbone('{folder}.{file}', '{name}', {arguments})"
        models[name] = Model(build, f"images(random, {batch}, {side})")
    return models


_LEGENDARY = """
    esnet             ESNet_x0_25                              64   4
    hrnet             HRNet_W18_C                              64   4
    inception_v3      InceptionV3                              139  2
    mobilenet_v1      MobileNetV1_x0_25                        64   4
    mobilenet_v3      MobileNetV3_small_x0_35                  64   4
    mobilenet_v4      MobileNetV4_conv_small                   64   8
    pp_hgnet          PPHGNet_tiny                             64   4
    pp_hgnet_v2       PPHGNetV2_B0                             64   4
    pp_lcnet          PPLCNet_x0_25                            64   4
    pp_lcnet_v2       PPLCNetV2_small                          64   4
    resnet            ResNet18_vd                              64   4
    swin_transformer  SwinTransformer_tiny_patch4_window7_224  224  1
    vgg               VGG11                                    224  1
"""
# swin_transformer_v2 is left out, because its forward raises a NameError in Paddle too.
_ZOO = """
    adaface_ir_net    AdaFace_IR_18                            112  4   input_size=(112, 112)
    alexnet           AlexNet                                  224  1
    cae               cae_base_patch16_224                     64   2   **CAE
    convnext          ConvNeXt_tiny                            64   2
    cspnet            CSPDarkNet53                             64   4
    cswin_transformer CSWinTransformer_tiny_224                224  1
    cvt               CvT_13_224                               64   2
    darknet           DarkNet53                                64   4
    densenet          DenseNet121                              64   4
    distilled_vision_transformer DeiT_tiny_distilled_patch16_224  224  1
    dla               DLA46_c                                  64   4
    dpn               DPN68                                    64   4
    dsnet             DSNet_tiny                               224  2
    efficientnet      EfficientNetB0_small                     64   4
    efficientnet_v2   EfficientNetV2_S                         64   4
    fasternet         FasterNet_T0                             64   4
    foundation_vit    MOCOV3_vit_small                         224  1
    ghostnet          GhostNet_x0_5                            64   8
    googlenet         GoogLeNet                                224  1
    hardnet           HarDNet39_ds                             64   4
    inception_v4      InceptionV4                              139  2
    levit             LeViT_128S                               224  4
    micronet          MicroNet_M0                              64   8
    mixnet            MixNet_S                                 224  2
    mobilefacenet     MobileFaceNet                            112  4   num_features=16
    mobilenet_v2      MobileNetV2_x0_25                        64   4
    mobilenext        MobileNeXt_x0_35                         64   4
    mobilevit         MobileViT_XXS                            64   4
    mobilevit_v2      MobileViTV2_x0_5                         64   4
    mobilevit_v3      MobileViTV3_XXS                          64   4
    nextvit           NextViT_small_224                        64   4
    peleenet          PeleeNet                                 64   4
    pvt_v2            PVT_V2_B0                                64   2
    rednet            RedNet26                                 64   4
    regnet            RegNetX_200MF                            64   4
    repvgg            RepVGG_A0                                64   4
    res2net           Res2Net50_26w_4s                         64   4
    res2net_vd        Res2Net50_vd_26w_4s                      64   4
    resnest           ResNeSt50_fast_1s1x64d                   64   8
    resnet_vc         ResNet50_vc                              64   4
    resnext           ResNeXt50_32x4d                          64   4
    resnext101_wsl    ResNeXt101_32x8d_wsl                     64   4
    resnext_vd        ResNeXt50_vd_32x4d                       64   4
    rexnet            ReXNet_1_0                               64   8
    se_resnet_vd      SE_ResNet18_vd                           64   4
    se_resnext        SE_ResNeXt50_32x4d                       64   4
    se_resnext_vd     SE_ResNeXt50_vd_32x4d                    64   4
    shufflenet_v2     ShuffleNetV2_x0_25                       64   4
    squeezenet        SqueezeNet1_1                            64   2
    starnet           StarNet_S1                               64   4
    svtrnet           SVTR_tiny                                (48,320)  2
    tinynet           TinyNet_E                                106  4
    tnt               TNT_small                                224  1
    twins             alt_gvt_small                            224  1
    uniformer         UniFormer_small                          224  2   pretrained=False
    van               VAN_B0                                   64   4
    vision_transformer ViT_small_patch16_224                   224  1
    wideresnet        WideResNet                               32   4   **WIDE
    xception          Xception41                               64   4
    xception_deeplab  Xception41_deeplab                       64   4
"""
MODELS = _models("legendary_models", _LEGENDARY) | _models("model_zoo", _ZOO)
# It inherits from one of paddle.vision's models, which are source to port and not part of ours.
MODELS["RedNet26"] = replace(MODELS["RedNet26"], raises="lacks paddle.vision.models")
