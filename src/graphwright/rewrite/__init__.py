"""Rewrite rules, and the driver that applies them until none fires."""

from graphwright.rewrite.driver import Trace, rewrite
from graphwright.rewrite.rules import Replacement, Rewriter, Rule, deferred_rules, rule

__all__ = ["Replacement", "Rewriter", "Rule", "Trace", "deferred_rules", "rewrite", "rule"]
