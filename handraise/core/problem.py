"""The public name of what `prepare_screenshot` raises, as the manual gives it."""

from handraise.util.problem import Problem

__all__ = ["Problem"]
