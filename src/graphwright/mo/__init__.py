"""The interface of OpenVINO's Model Optimizer, for the scripts that were written against it."""

from graphwright.mo.api import InputCutInfo, LayoutMap, convert_model

__all__ = ["InputCutInfo", "LayoutMap", "convert_model"]
