"""The report: what it measures and says, and how it is run. notebooks/report lays it out."""

from c2i.report import sections
from c2i.report.measuring import evaluate

__all__ = ["evaluate", "sections"]
