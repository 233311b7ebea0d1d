"""Finding the photo that a label file's row means."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath


def _tidy(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def _folded(path: PurePosixPath) -> tuple[str, ...]:
    return tuple(part.casefold() for part in path.parts)


class PhotoNames:
    """Matches whatever the slashes, Unicode form, letter case, leading folders or extension."""

    def __init__(self, names: Sequence[str]) -> None:
        self._paths = [_tidy(name) for name in names]
        self._by_last_part: dict[str, list[tuple[int, tuple[str, ...]]]] = defaultdict(list)
        for i, path in enumerate(self._paths):
            for parts in {_folded(path), _folded(path.with_suffix(""))}:
                self._by_last_part[parts[-1]].append((i, parts))

    def find(self, name: str) -> list[int]:
        """The photos that fit `name` best; more than one means that it is ambiguous."""
        path = _tidy(name)
        wanted = _folded(path)
        fits: dict[tuple[bool, bool, int], list[int]] = defaultdict(list)
        for i, parts in self._by_last_part.get(wanted[-1], []) if wanted else []:
            shared = min(len(parts), len(wanted))
            if parts[-shared:] == wanted[-shared:]:
                fits[self._paths[i] == path, parts == wanted, shared].append(i)
        return fits[max(fits)] if fits else []
