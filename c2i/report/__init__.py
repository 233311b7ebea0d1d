"""The report and the page of the claims: what they measure and say, and how they are run."""

from c2i.report import sections
from c2i.report.measuring import evaluate

__all__ = ["evaluate", "sections"]
