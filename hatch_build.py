"""Gives an editable install the bytecode that an installer gives a wheel.

Where Python may not write its cache, as in many containers, compiling our modules again would take
longer than converting a small model.
"""

from compileall import compile_dir
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileSources(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            compile_dir(Path(self.root, "src"), quiet=2)
