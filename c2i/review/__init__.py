"""Teaching tags to an unlabelled folder, by answering yes or no."""

from c2i.review.journal import Precision
from c2i.review.review import Review

__all__ = ["Precision", "Review"]
