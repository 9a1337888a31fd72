"""The writers, which lower each op to IR layers. Modules are named after those in `ops`."""
