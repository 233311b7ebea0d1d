"""Handing tags to a photo manager, and taking them back."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from c2i.datasets.listing import walk
from c2i.labels.xmp.changes import Change, NewTags, Tally
from c2i.labels.xmp.embedding import embed, find_exiftool
from c2i.labels.xmp.sidecars import Sidecars, sidecars_of
from c2i.runtime.progress import progress


class TagWriter:
    """Writes to sidecars, into photos, or both. A warning names each file that is left alone.

    Args:
        style: how sidecars are named, as in `Sidecars`. None writes no sidecars.
        embed: write into the photos themselves.
        dry_run: change nothing.
        on_change: is told of each file that changes, or in a dry run would.
    """

    def __init__(
        self,
        style: str | None,
        *,
        embed: bool = False,
        dry_run: bool = False,
        on_change: Callable[[Change], object] = lambda _: None,
    ) -> None:
        if embed:
            find_exiftool()
        self._sidecars = None if style is None else Sidecars(style, dry_run=dry_run)
        self._embeds, self._dry_run, self._on_change = embed, dry_run, on_change
        self._tally = Tally()

    @property
    def summary(self) -> str:
        """The counts of all the changes so far, in words."""
        return self._tally.in_words(dry_run=self._dry_run)

    def write(self, photo: Path, tags: NewTags) -> None:
        """Give a photo these tags, in place of those that c2i gave it before."""
        if self._embeds:
            self._note(embed(photo, tags, dry_run=self._dry_run))
        for change in self._sidecars.write(photo, tags) if self._sidecars else ():
            self._note(change)

    def untag(self, paths: Sequence[Path], *, answered_too: bool = False) -> None:
        """Remove the machine tags from these photos, sidecars and folders."""
        nothing = NewTags(reviewed=None if answered_too else (), keeps_removals=False)
        for file, is_photo in progress(list(dict(_files(paths)).items()), "Untagging"):
            if is_photo and self._embeds:
                self._note(embed(file, nothing, dry_run=self._dry_run))
            elif not is_photo and self._sidecars:
                self._note(self._sidecars.clean(file, nothing))

    def _note(self, change: Change) -> None:
        self._tally.add(change)
        if change.problem:
            warnings.warn(str(change), stacklevel=1)
        elif change.is_written:
            self._on_change(change)


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each photo and each sidecar, and whether it is a photo."""
    for path in paths:
        if path.is_dir():
            found = [(file, why is None) for file, why in walk(path)]
        elif path.suffix.lower() == ".xmp":
            found = [(path, False)]
        else:
            found = [(path, True), *((file, False) for file in sidecars_of(path) if file.exists())]
        yield from (pair for pair in found if pair[1] or pair[0].suffix.lower() == ".xmp")
