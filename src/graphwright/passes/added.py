"""The rules that extensions add. They are tried before ours, while a graph is simplified."""

from __future__ import annotations

from graphwright.rewrite import Rule

RULES: list[Rule] = []
