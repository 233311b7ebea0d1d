"""Finding the owner's answers about any photo, so that they can overrule a model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from c2i.datasets.listing import list_files
from c2i.labels.answers.following import located, verdicts
from c2i.labels.answers.table import FILE_NAME, read_answers

_ByPhoto = Mapping[Path, Mapping[str, bool]]


class AnswerLookup:
    """Reads the tables in a photo's folder and in those above it.

    A `table` that lies elsewhere is taken to be about the given `paths`.
    """

    def __init__(self, paths: Sequence[Path], table: Path | None = None) -> None:
        if table and not table.is_file():
            raise FileNotFoundError(f"there is no table of answers {table}")
        roots = {path if path.is_dir() else path.parent for path in paths} if table else ()
        self._named = [_by_photo(root.resolve(), table) for root in roots if table]
        self._found: dict[Path, _ByPhoto | None] = {}
        for path in paths:  # A damaged table should show before the work.
            self.of(path / "_" if path.is_dir() else path)

    def of(self, photo: Path) -> dict[str, bool] | None:
        """Return a photo's yeses and noes by tag, or None if no table covers its folder."""
        # The photo may be a link, or lie in a linked folder, or have been reached through "..".
        places = dict.fromkeys([photo.parent.resolve() / photo.name, photo.absolute()])
        tables = [self._in(folder) for place in places for folder in reversed(place.parents)]
        covering = [table for table in [*tables, *self._named] if table is not None]
        real = photo.parent.resolve() / photo.name
        answers = {tag: said for table in covering for tag, said in table.get(real, {}).items()}
        return answers if covering else None

    def _in(self, folder: Path) -> _ByPhoto | None:
        if folder not in self._found:
            table = folder / FILE_NAME
            self._found[folder] = _by_photo(folder, table) if table.is_file() else None
        return self._found[folder]


def without_answered(tags: Sequence[str], answers: Mapping[str, bool]) -> list[str]:
    """Return those of a model's tags on which the owner has not spoken."""
    spoken = set(map(str.casefold, answers))
    return [tag for tag in tags if tag.casefold() not in spoken]


def _by_photo(folder: Path, table: Path) -> _ByPhoto:
    here, _ = located(read_answers(table).entries, list_files(folder))
    answers: dict[Path, dict[str, bool]] = defaultdict(dict)
    for tag, own in verdicts(here).items():
        for name, entry in own.items():
            photo = folder / name
            answers[photo.parent.resolve() / photo.name][tag] = bool(entry.answer)
    return answers
