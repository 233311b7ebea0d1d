"""Teaching tags to an unlabelled folder, by answering yes or no."""

from c2i.review.history import Precision
from c2i.review.naming import Start
from c2i.review.review import Review

__all__ = ["Precision", "Review", "Start"]
