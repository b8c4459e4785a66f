"""Comparing a model's answers between groups of people, and finding the inputs that give a group away."""

from likewise.fairness.comparison import Comparison, compare_groups
from likewise.fairness.measures import Answered, format_figure
from likewise.fairness.stand_ins import proxies

__all__ = ["Answered", "Comparison", "compare_groups", "format_figure", "proxies"]
