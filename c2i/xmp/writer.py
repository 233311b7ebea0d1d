"""Handing tags to a photo manager, and taking them back."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from c2i.photos.listing import PREVIEW, walk
from c2i.photos.namesakes import Namesakes
from c2i.photos.raw import is_raw
from c2i.runtime.files import library_package, remove_abandoned_partials
from c2i.runtime.progress import progress
from c2i.runtime.wording import counted
from c2i.xmp.changes import Change, NewTags, Tally
from c2i.xmp.embedding import embed, find_exiftool, holds_machine_tags
from c2i.xmp.sidecars import SHORT, Sidecars, sidecars_of

_STEPS_TO_READ = """A manager that has these photos already must read them again, before you edit:
  darktable: import the folder again, with "select only new pictures" off.
  digiKam: select the photos, and choose Item > Reread Metadata From Selected Files.
  Lightroom Classic: select them, and choose Metadata > Read Metadata from Files.
  Immich: among the jobs, run Sidecar Metadata with Discover, and then with Sync."""


class TagWriter:
    """Writes to sidecars, into photos, or both. A warning names each file that is left alone.

    Args:
        style: how sidecars are named, as in `Sidecars`. None writes them only for raw files.
        embed: write into the photos themselves, but never into a raw file.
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
        # Lightroom, which is why one embeds, reads only short sidecars.
        self._sidecars = Sidecars(SHORT if style is None else style, dry_run=dry_run)
        self._has_style, self._namesakes = style is not None, Namesakes()
        self._embeds, self._dry_run, self._on_change = embed, dry_run, on_change
        self._tally, self._photos, self._still_tagged = Tally(), 0, 0
        self._tidy = lru_cache(maxsize=64)(remove_abandoned_partials)

    @property
    def summary(self) -> str:
        """The counts of all the changes so far, and what the owner should do next."""
        lines = [self._tally.in_words(dry_run=self._dry_run)]
        if self._still_tagged:
            count = counted(self._still_tagged, "photo")
            lines.append(f"Machine tags are still inside {count}: add --embed to remove them.")
        if self._tally.files and not self._dry_run:
            lines.append(_STEPS_TO_READ)
        return "\n".join(lines)

    @property
    def has_failed(self) -> bool:
        """Whether a file could not be changed, or none was outside another program's library."""
        return bool(self._tally.problems or (self._tally.in_packages and not self._photos))

    def write(self, photo: Path, tags: NewTags) -> None:
        """Give a photo and its raw files these tags, in place of those that c2i gave before."""
        for file in filter(self._may_change, self._namesakes.files_of(photo)):
            # Sidecars come first, since darktable's may need the notes that the photo has now.
            if self._has_style or is_raw(file):
                for change in self._sidecars.write(file, tags):
                    self._note(change)
            if self._embeds and not is_raw(file):
                self._note(embed(file, tags, dry_run=self._dry_run))

    def untag(self, paths: Sequence[Path], *, answered_too: bool = False) -> None:
        """Remove the machine tags from these photos, sidecars and folders."""
        nothing = NewTags(reviewed=None if answered_too else (), keeps_removals=False)
        # photo.jpg.xmp may need the notes in photo.xmp or in the photo, so it comes before them.
        files = sorted(dict(_files(paths)).items(), key=lambda own: (own[1], -len(own[0].name)))
        for file, is_photo in progress(files, "Untagging"):
            if is_photo and not self._embeds:
                self._still_tagged += holds_machine_tags(file)
            elif not self._may_change(file):
                continue
            elif is_photo:
                self._note(embed(file, nothing, dry_run=self._dry_run))
            else:
                self._note(self._sidecars.clean(file, nothing))

    def _may_change(self, file: Path) -> bool:
        # A link to a file in a package is not in it, and may have a sidecar.
        if library_package(file.parent / "_"):
            self._tally.in_packages += 1
            return False
        if not self._dry_run:
            self._tidy(file.parent)
        self._photos += 1
        return True

    def _note(self, change: Change) -> None:
        self._tally.add(change)
        if change.problem:
            warnings.warn(str(change), stacklevel=1)
        elif change.is_written:
            self._on_change(change)


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each sidecar and each photo that may hold tags itself, and whether it is a photo."""
    namesakes = Namesakes()
    for path in paths:
        if path.is_dir():
            found = [(file, why in (None, PREVIEW)) for file, why in walk(path)]
        elif path.suffix.lower() == ".xmp":
            found = [(path, False)]
        else:
            photos = namesakes.files_of(namesakes.photo_of(path))
            sidecars = (file for photo in photos for file in sidecars_of(photo) if file.exists())
            found = [*((photo, True) for photo in photos), *((file, False) for file in sidecars)]
        for file, is_photo in found:
            if (is_photo and not is_raw(file)) or file.suffix.lower() == ".xmp":
                yield file, is_photo
