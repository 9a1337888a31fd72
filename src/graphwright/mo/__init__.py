"""A replacement for the Python API of OpenVINO's Model Optimizer, for existing scripts."""

from graphwright.mo.api import InputCutInfo, LayoutMap, convert_model

__all__ = ["InputCutInfo", "LayoutMap", "convert_model"]
