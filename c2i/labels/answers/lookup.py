"""Finding the owner's answers about any photo, so that they can overrule a model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from c2i.datasets.listing import list_files
from c2i.labels.answers.following import located, verdicts
from c2i.labels.answers.table import FILE_NAME, read_answers

# For each tag that a table has: yes, no, or None if this photo has no answer.
Answers = Mapping[str, bool | None]


class _Table(NamedTuple):
    tags: list[str]
    by_photo: dict[Path, dict[str, bool]]


class AnswerLookup:
    """Reads the tables in a photo's folder and in those above it. The nearest one wins.

    A `table` that lies elsewhere is taken to be about the given `paths`.
    """

    def __init__(self, paths: Sequence[Path], table: Path | None = None) -> None:
        if table and not table.is_file():
            raise FileNotFoundError(f"there is no table of answers {table}")
        roots = {path if path.is_dir() else path.parent for path in paths}
        self._named = [_read(root.resolve(), table) for root in roots] if table else []
        self._found: dict[Path, _Table | None] = {}
        for path in paths:  # A damaged table should show before the work.
            self.of(path / "_" if path.is_dir() else path)

    def of(self, photo: Path) -> Answers:
        """Return all that the owner has said of a photo."""
        real = photo.parent.resolve() / photo.name
        # The photo may lie in a linked folder, which has other folders above it than the link has.
        folders = dict.fromkeys([*reversed(real.parents), *reversed(photo.absolute().parents)])
        tables = filter(None, [*map(self._in, folders), *self._named])
        return merged({**dict.fromkeys(own.tags), **own.by_photo.get(real, {})} for own in tables)

    def _in(self, folder: Path) -> _Table | None:
        if folder not in self._found:
            table = folder / FILE_NAME
            self._found[folder] = _read(folder, table) if table.is_file() else None
        return self._found[folder]


def merged(sources: Iterable[Answers]) -> Answers:
    """Join answers by tag, in any letter case. A later yes or no replaces an earlier one."""
    latest: dict[str, tuple[str, bool | None]] = {}
    for tag, said in (pair for answers in sources for pair in answers.items()):
        if said is not None or tag.casefold() not in latest:
            latest[tag.casefold()] = tag, said
    return dict(latest.values())


def _read(folder: Path, table: Path) -> _Table:
    here, _ = located(read_answers(table).entries, list_files(folder))
    answers: dict[Path, dict[str, bool]] = defaultdict(dict)
    for tag, own in verdicts(here).items():
        for name, entry in own.items():
            photo = folder / name
            answers[photo.parent.resolve() / photo.name][tag] = bool(entry.answer)
    return _Table(list(dict.fromkeys(entry.tag for entry in here)), answers)
