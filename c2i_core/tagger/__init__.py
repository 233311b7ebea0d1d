"""The tagger, and what it returns."""

from c2i_core.tagger.explanation import Explanation, KeptPatch, Match
from c2i_core.tagger.tagger import Tagger

__all__ = ["Explanation", "KeptPatch", "Match", "Tagger"]
