"""The tagger, and what it takes and returns."""

from c2i.tagger.evaluation import Evaluation
from c2i.tagger.explanation import Explanation, KeptPatch, Match, VoteExplanation
from c2i.tagger.model_file import check_destination
from c2i.tagger.striking import as_strikes
from c2i.tagger.tagger import Tagger
from c2i.tagger.tagging import write_tags

__all__ = [
    "Evaluation",
    "Explanation",
    "KeptPatch",
    "Match",
    "Tagger",
    "VoteExplanation",
    "as_strikes",
    "check_destination",
    "write_tags",
]
