"""Finding the photo that a name in a label file means."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from c2i_core.datasets.wording import listed

Parts = tuple[str, ...]


def tidy_path(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def _folded(path: PurePosixPath) -> Parts:
    # Cells lose their outer and their non-breaking spaces, which a file's name may have.
    return tuple(" ".join(part.casefold().split()) for part in path.parts)


class PhotoNames:
    """Matches whatever the slashes, Unicode form, letter case and leading folders, and with or
    without the extension."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._paths = [tidy_path(name) for name in names]
        self._by_ending: dict[Parts, list[int]] = defaultdict(list)
        self._by_whole: dict[Parts, list[int]] = defaultdict(list)
        for i, path in enumerate(self._paths):
            for parts in {_folded(path), _folded(path.with_suffix(""))}:
                self._by_whole[parts].append(i)
                for start in range(1, len(parts)):
                    self._by_ending[parts[start:]].append(i)

    def find(self, name: str) -> list[int]:
        """The photos that fit `name` best; more than one means that it is ambiguous."""
        found = self.exactly(name) or self._loosely(name)
        return found if found or unquote(name) == name else self.find(unquote(name))

    def exactly(self, name: str) -> list[int]:
        """Those whose folders are the ones in `name`."""
        path = tidy_path(name)
        found = self._by_whole.get(_folded(path), [])
        return [i for i in found if self._paths[i] == path] or found

    def ambiguity(self, name: str, found: list[int]) -> str:
        return f"{name!r} could be any of {listed(self.names[i] for i in found)}"

    def strays(self, matches: Sequence[tuple[str, int]]) -> list[bool]:
        """For each name and its photo: whether other folders lead up to it than to most photos.

        Such a name may mean a photo that is gone, and that had the same file name.
        """
        leads = [_folded(tidy_path(name))[: -len(self._paths[i].parts)] for name, i in matches]
        usual = Counter(sorted(leads, key=len)).most_common(1)
        return [bool(lead) and lead != usual[0][0] for lead in leads]

    def _loosely(self, name: str) -> list[int]:
        wanted = _folded(tidy_path(name))
        shorter = (self._by_whole.get(wanted[start:]) for start in range(1, len(wanted)))
        return self._by_ending.get(wanted) or next(filter(None, shorter), [])
