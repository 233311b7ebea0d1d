"""All that fitting gives a tagger, and that its file holds."""

from dataclasses import dataclass

from c2i.tagger.choices import Method
from c2i.tagger.sources import Source
from c2i.tagger.striking import Strike
from c2i.tagger.validation import Validation


@dataclass(frozen=True)
class Fitted:
    method: Method
    network: str | None  # A fingerprint of the features' weights, if they have any.
    classes: list[str]
    sources: list[Source]  # One for each training photo.
    validation: Validation | None
    strikes: list[Strike]
