"""The checking mode: each rewrite is evaluated before and after, on hard inputs."""

from tests.checking.checker import WrongRewrite, checking_rewrites, unchecked

__all__ = ["WrongRewrite", "checking_rewrites", "unchecked"]
