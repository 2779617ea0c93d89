from paddle_compat._param_attr import ParamAttr

__all__ = ["ParamAttr"]
