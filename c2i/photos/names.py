"""Finding the photo that a name in a label file means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from urllib.parse import unquote

from c2i.photos.decoding import SUFFIXES
from c2i.runtime.wording import listed

Parts = tuple[str, ...]
_NAMES_REMEMBERED = 4096  # Reading a table looks each name up several times.


class NameLookup:
    """Finds photos by name.

    Slashes, Unicode form, letter case and leading folders may differ, and the extension may be left
    off.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._paths = [tidy_path(name) for name in names]
        self._by_ending: dict[Parts, list[int]] = defaultdict(list)
        self._by_whole: dict[Parts, list[int]] = defaultdict(list)
        self._by_number: dict[str, list[int]] = defaultdict(list)
        for i, path in enumerate(self._paths):
            if number := _as_number(path.stem):
                self._by_number[number].append(i)
            for parts in {_key(path), _key(path.with_suffix(""))}:
                self._by_whole[parts].append(i)
                for start in range(1, len(parts)):
                    self._by_ending[parts[start:]].append(i)

    def find(self, name: str) -> list[int]:
        """The photos that fit `name` best; more than one means that it is ambiguous."""
        found = (
            self.exactly(name) or self._loosely(name) or self._by_number.get(_as_number(name), [])
        )
        return found if found or unquote(name) == name else self.find(unquote(name))

    def exactly(self, name: str) -> list[int]:
        """The photos whose folders are the ones in `name`."""
        found = self._by_whole.get(path_key(name), [])
        if len(found) < 2:
            return found
        return [i for i in found if self._paths[i] == tidy_path(name)] or found

    def _loosely(self, name: str) -> list[int]:
        wanted = path_key(name)
        shorter = (self._by_whole.get(wanted[start:]) for start in range(1, len(wanted)))
        return self._by_ending.get(wanted) or next(filter(None, shorter), [])


def ambiguity_message(name: str, candidates: list[int], photos: Sequence[str]) -> str:
    return f"{name!r} could be any of {listed(photos[i] for i in candidates)}"


@lru_cache(maxsize=_NAMES_REMEMBERED)
def tidy_path(name: str) -> PurePosixPath:
    """Read a name as a path, with either kind of slash."""
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def has_image_suffix(name: str) -> bool:
    return f".{name.rpartition('.')[2].lower()}" in SUFFIXES and "." in name


@lru_cache(maxsize=_NAMES_REMEMBERED)
def path_key(name: str) -> Parts:
    """Return a path's parts in a form that ignores letter case and spacing."""
    return _key(tidy_path(name))


def _key(path: PurePosixPath) -> Parts:
    # Cells lose their outer and their non-breaking spaces, which a file's name may have.
    return tuple(" ".join(part.casefold().split()) for part in path.parts)


def _as_number(name: str) -> str:
    """Return a numeric name without leading zeros, as spreadsheets write it, or else nothing."""
    return match[1] if (match := re.fullmatch(r"0*([0-9]+)(\.0)?", name)) else ""
