"""Workarounds for the faults of OpenVINO's CPU plugin. docs/numerics.md lists them."""
