"""The tagger, and what it returns."""

from c2i.tagger.explanation import Explanation, KeptPatch, Match
from c2i.tagger.tagger import Tagger

__all__ = ["Explanation", "KeptPatch", "Match", "Tagger"]
