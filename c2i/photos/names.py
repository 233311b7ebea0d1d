"""Finding the photo that a name in a label file means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from urllib.parse import unquote

from c2i.photos.decoding import SUFFIXES
from c2i.photos.raw import RAW_SUFFIXES
from c2i.runtime.wording import listed

Parts = tuple[str, ...]
# Label Studio puts eight random hex digits before an upload's name. A date or a counter is none.
_UPLOADED = re.compile(r"(?:.*/)?upload/(?:\d+/)?[0-9a-f]{8}-(?P<name>[^/]+)")
_PREFIXED = re.compile(
    r"(?P<folder>.*/)?(?!(19|20)\d\d[01]\d[0-3]\d|000\d{5})[0-9a-f]{8}(-|__)(?P<name>[^/]+)"
)
_BESIDE_A_RAW = ".jpg", ".jpeg", ".heic", ".heif", ".hif", *sorted(RAW_SUFFIXES)
_NAMES_REMEMBERED = 4096  # Reading a table looks each name up several times.


class NameLookup:
    """Finds photos by name.

    Slashes, Unicode form, letter case and leading folders may differ, and the extension may be left
    off. A name may also be a server's address, an upload's name, or that of the photo's raw file.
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
        return next(filter(None, map(self._fitting, self._readings(name))), [])

    def resolved(self, name: str) -> str:
        """Return a name as the folder would spell it, without what an export has added."""
        return next(filter(self._fitting, self._readings(name)), without_address(name))

    def exactly(self, name: str) -> list[int]:
        """The photos whose folders are the ones in `name`."""
        found = self._by_whole.get(path_key(name), [])
        if len(found) < 2:
            return found
        return [i for i in found if self._paths[i] == tidy_path(name)] or found

    def _readings(self, name: str) -> Iterator[str]:
        """Yield what a name may stand for, the most literal first."""
        yield name
        yield (path := without_address(name).replace("\\", "/"))
        yield unquote(path)
        if uploaded := _UPLOADED.fullmatch(path) or _PREFIXED.fullmatch(path):
            folder, own = uploaded.groupdict().get("folder") or "", unquote(uploaded["name"])
            yield (path := folder + own)
            yield folder + self._by_upload_name.get(own, own)
        stem, _, suffix = path.rpartition(".")
        if f".{suffix.lower()}" in RAW_SUFFIXES:
            yield from (stem + other for other in _BESIDE_A_RAW)

    def _fitting(self, name: str) -> list[int]:
        return (
            self.exactly(name) or self._loosely(name) or self._by_number.get(_as_number(name), [])
        )

    @cached_property
    def _by_upload_name(self) -> dict[str, str]:
        """An upload's spaces become underscores, and its other punctuation is dropped."""
        names = (name for path in self._paths for name in (path.name, path.stem))
        return {re.sub(r"[^-\w.]", "", name.replace(" ", "_")): name for name in names}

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


def without_address(name: str) -> str:
    """Return the path in an address under which Label Studio or another server has a photo."""
    if served := re.search(r"/data/local-files/?\?d=(.+)", name):
        return unquote(served[1])
    return name.partition("?")[0] if "://" in name else name


def has_image_suffix(name: str) -> bool:
    name = without_address(name)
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
