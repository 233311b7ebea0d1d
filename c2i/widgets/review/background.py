"""The long work that goes on between a person's clicks, a moment at a time."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from c2i.labels.formats.keywords import read_keywords
from c2i.photos.listing import Listing
from c2i.review import Review, Start
from c2i.runtime.wording import counts_by_reason
from c2i_core.arrays import slices

_SECONDS_AT_ONCE = 0.5  # A click waits for no more than about this.
_FIRST_GUESSES = 100  # Photos. The guesses are renewed whenever twice as many have been searched.
_NAMES_AT_ONCE = 1000  # Of files, for their keywords.


@dataclass
class Search:
    """A start that is under way."""

    tag: str
    description: str
    photos: int
    embedded: int = 0
    guessed_from: int = 0


class Background:
    """Describes the photos, reads their keywords, and searches them for the tags that are started.

    Attributes:
        skipped: the files that are no photos, counted by their kind.
        waiting: the number of photos that the first pass has yet to describe.
        searches: the first is worked on.
        keywords: by the keyword in lower case, the names of the photos that have it, so far.
    """

    def __init__(self, review: Review) -> None:
        self._review, (self._library, self._journal, self._namer) = review, review.internals
        self.searches: list[Search] = []
        self.restart()

    @property
    def is_done(self) -> bool:
        return not (self.waiting or self.searches or self._unread)

    def restart(self) -> None:
        """Begin with the folder as it was last listed."""
        self.waiting = self._review.describe(seconds=0)
        self.skipped = counts_by_reason(self._review.skipped.values())
        self.keywords: dict[str, set[str]] = defaultdict(set)
        self._unread = _parts(self._library.listing)
        self._read_keywords()

    def step(self) -> Start | None:
        """Go on for a moment. Return the outcome of a search, if one has ended."""
        described = len(self._library.catalogue.names) - self.waiting
        if self.searches and (not self.waiting or self.searches[0].embedded < described):
            return self._search_on(self.searches[0], _SECONDS_AT_ONCE)
        if self._unread:
            self._read_keywords()
        else:
            self.waiting = self._review.describe(seconds=_SECONDS_AT_ONCE)
        return None

    def start(self, tag: str, description: str, photos: int) -> Start | None:
        """Search as far as the first guesses. Return the outcome, if that was the whole search."""
        self.stop(tag)
        self.searches.insert(
            0, search := Search(tag, description, len(self._library.sample(photos)))
        )
        # After an earlier start, more than the first photos must be searched to improve on it.
        if (earlier := self._review.started(tag)) and earlier.description == description:
            search.guessed_from = earlier.searched
        return self._search_on(search, 4 * _SECONDS_AT_ONCE, at_least=_FIRST_GUESSES)

    def stop(self, tag: str) -> None:
        self.searches = [own for own in self.searches if own.tag.casefold() != tag.casefold()]

    def _search_on(self, search: Search, seconds: float, at_least: int = 1) -> Start | None:
        self.searches.remove(search)  # An error ends it.
        self._namer.embed(min(at_least, search.photos))
        search.embedded = search.photos - self._namer.embed(search.photos, seconds)
        is_whole = search.embedded == search.photos
        if is_whole or search.embedded >= 2 * search.guessed_from:
            rows = self._namer.rows(search.tag, search.description, search.embedded)
            # As a step of its own, it would come between the person's answers and their Undo.
            self._journal.add(rows, {}, renews=search.guessed_from > 0)
            if is_whole:
                return self._review.started(search.tag)
            search.guessed_from = search.embedded
        self.searches.insert(0, search)
        return None

    def _read_keywords(self) -> None:
        part = self._unread.pop()
        if found := read_keywords(part, part.others):
            for word, has in zip(found.classes, found.labels.T, strict=True):
                names = zip(part.photo_names, has, strict=True)
                self.keywords[word.casefold()].update(name for name, is_so in names if is_so)


def _parts(listing: Listing) -> list[Listing]:
    """Split a listing, so that each photo stays with its sidecars and its raw file."""

    def stem(path: Path) -> str:
        return path.name.partition(".")[0].casefold()

    stems = list(dict.fromkeys(map(stem, listing.photos)))
    parts, part_of = list[Listing](), dict[str, Listing]()
    for some in slices(len(stems), _NAMES_AT_ONCE):
        parts.append(Listing(listing.root))
        part_of |= dict.fromkeys(stems[some], parts[-1])
    for path in listing.photos:
        part_of[stem(path)].photos.append(path)
    for raw, photo in listing.raws.items():
        part_of[stem(photo)].raws[raw] = photo
    for path in (path for path in listing.others if stem(path) in part_of):
        part_of[stem(path)].others.append(path)
    return parts
