"""Answers outside a review: as labels, as corrections of labels, and above a model's tags."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c2i.labels.answers.following import on_every_copy, present_and_gone, verdicts
from c2i.labels.answers.keeping import Answers, opened
from c2i.labels.answers.table import FILE_NAME, LEAVE_OUT
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.photos.identity import Catalogue, readable
from c2i.photos.listing import Listing, list_files, walk
from c2i.runtime.wording import counted, remark

BIASED = (
    "A review asks mostly about hard cases, so figures that are measured on its answers do not "
    "hold for the library. Its random check gives the library's precision."
)


def read_answer_table(listing: Listing, path: Path) -> Labels:
    """Read a table of answers. Whatever was not answered is unknown."""
    table, builder = Answers(path), LabelsBuilder(listing)
    here, gone = present_and_gone(table.entries, photos := Catalogue(listing))
    if here:
        photos.open(photos.names)  # Any of them may be a copy.
    builder.problems += [f"{notice.rstrip('.')}." for notice in table.notices]
    numbers = {name: i for i, name in enumerate(listing.photo_names)}
    standing = verdicts(on_every_copy(here, photos))
    for tag, answers in standing.items():
        for name, entry in answers.items():
            yes, no = ([tag], []) if entry.answer else ([], [tag])
            builder.add(numbers[name], yes, absent=no, is_complete=False)
    builder.remark(f"In {path.name}, but not a photo in the folder", (e.image for e in gone))
    builder.used_files.add(path)
    result = builder.build(
        source=f"the answers in {path.name}",
        why_unlabelled="No answer",
        no_tags_remark=None,
        classes=sorted(standing, key=str.casefold),
    )
    return replace(result, split=None, problems=[*result.problems, BIASED], is_reviewed=True)


def corrected(labels: Labels, answers: Labels, names: list[str], *, adds_classes: bool) -> Labels:
    """Return the labels with the answers in their place, wherever there is one."""
    columns = {name.casefold(): i for i, name in enumerate(labels.classes)}
    new = [name for name in answers.classes if name.casefold() not in columns]
    added = new if adds_classes else []
    columns |= {name.casefold(): len(labels.classes) + i for i, name in enumerate(added)}
    present, known, stated = (
        np.pad(table, [(0, 0), (0, len(added))])
        for table in (labels.labels, labels.known, labels.stated)
    )
    mentioned, changes = set(labels.mentioned), []
    for i, name in enumerate(answers.classes):
        if (column := columns.get(name.casefold())) is not None:
            rows = np.flatnonzero(answers.known[:, i])
            differs = known[rows, column] & (present[rows, column] != answers.labels[rows, i])
            changes += [f"{names[row]} ({name})" for row in rows[differs]]
            present[rows, column] = answers.labels[rows, i]
            known[rows, column] = stated[rows, column] = True
            mentioned.update(rows.tolist())
    problems = remark(f"{counted(len(changes), 'label')} corrected by {answers.source}", changes)
    if not adds_classes:
        problems += remark(f"Only among {answers.source}, so left out", new)
    return replace(
        labels,
        source=f"{labels.source}, and from {answers.source}",
        classes=[*labels.classes, *added],
        labels=present,
        known=known,
        stated=stated,
        mentioned=mentioned,
        problems=labels.problems + problems,
        used_files=labels.used_files | answers.used_files,
    )


# By tag: yes, no, or None for an answer that was withdrawn.
Said = Mapping[str, bool | None]


class _Table(NamedTuple):
    by_picture: dict[str, dict[str, bool | None]]
    by_photo: dict[Path, dict[str, bool | None]]  # Only for the photos that its rows name.
    is_left_out: dict[str, bool]  # For each of its tags, in lower case.


class AnswerLookup:
    """Reads the tables in and above these paths. An answer holds for every copy of its picture.

    Among tables that disagree, one that names the photo itself wins, and then the nearest above it.

    Args:
        paths: the photos and folders that will be asked about.
        table: one that lies elsewhere, and wins over all. It is taken to be about the `paths`.
        keeps_track: back the tables up, so that a later run knows which answers were withdrawn.
    """

    def __init__(
        self, paths: Sequence[Path], table: Path | None = None, *, keeps_track: bool = False
    ) -> None:
        if table and not table.is_file():
            raise FileNotFoundError(f"there is no table of answers {table}")
        self._open = opened if keeps_track else Answers
        roots = {path if path.is_dir() else path.parent for path in paths}
        self._named = [self._read(root.resolve(), table) for root in roots] if table else []
        self._found: dict[Path, _Table | None] = {}
        for folder, _ in _photos_by_folder(paths):  # A damaged table should show before the work.
            self._above(folder)
        tables = [*filter(None, self._found.values()), *self._named]
        answered = {picture for own in tables for picture in own.by_picture}
        self._pictures = {
            _real(photo): identity.picture
            for _, photos in (_photos_by_folder(paths) if answered else ())
            for photo, identity in readable(list(photos)).items()
            if identity.picture in answered
        }

    def of(self, photo: Path) -> Said:
        """Return all that the owner has said of a photo."""
        real, above = _real(photo), self._above(photo.parent)
        tables = [*filter(None, self._found.values()), *above, *self._named]
        of_copies = (own.by_picture.get(self._pictures.get(real, ""), {}) for own in tables)
        return _merged([*of_copies, *(own.by_photo.get(real, {}) for own in tables)])

    def to_write(self, photo: Path, given: Sequence[str]) -> tuple[list[str], Said]:
        """Return a model's tags and the answers, without the tags that a review leaves out."""
        tables = [*self._above(photo.parent), *self._named]
        choices = {tag: is_so for own in tables for tag, is_so in own.is_left_out.items()}
        unwanted = {tag for tag, is_left_out in choices.items() if is_left_out}
        said = {t: None if t.casefold() in unwanted else own for t, own in self.of(photo).items()}
        return [tag for tag in given if tag.casefold() not in unwanted], said

    def _above(self, folder: Path) -> list[_Table]:
        """Return the tables in a folder and above it, the nearest last."""
        # A linked folder has other folders above it than the link has.
        real, named = folder.resolve() / "_", folder.absolute() / "_"
        places = dict.fromkeys([*reversed(real.parents), *reversed(named.parents)])
        for place in places.keys() - self._found.keys():
            table = place / FILE_NAME
            self._found[place] = self._read(place, table) if table.is_file() else None
        return [own for place in places if (own := self._found[place])]

    def _read(self, folder: Path, file: Path) -> _Table:
        answers = self._open(file)
        choices = {entry.tag.casefold(): False for entry in answers.entries}
        choices |= {e.tag.casefold(): e.value != 0 for e in answers.entries if e.kind == LEAVE_OUT}
        table = _Table(defaultdict(dict), defaultdict(dict), choices)
        for notice in answers.notices:
            warnings.warn(notice, stacklevel=1)
        for yes in answers.withdrawn:
            table.by_photo[_real(folder / yes.image)][yes.tag] = None
            if yes.picture:
                table.by_picture[yes.picture][yes.tag] = None
        here, gone = present_and_gone(answers.entries, Catalogue(list_files(folder)))
        # The photo of an answer may be gone from this folder, and lie among the given paths.
        entries = sorted([*here, *(e for e in gone if e.picture)], key=lambda entry: entry.order)
        for entry in entries:
            table.by_picture[entry.picture][entry.tag] = None
        for tag, own in verdicts(entries, by=lambda entry: entry.picture).items():
            for picture, entry in own.items():
                table.by_picture[picture][tag] = entry.answer
        for entry in here:
            said = _merged([table.by_picture[entry.picture]]).items()
            named = {tag: answer for tag, answer in said if tag.casefold() == entry.tag.casefold()}
            table.by_photo[_real(folder / entry.image)] |= named
        return table


def _merged(sources: Iterable[Said]) -> Said:
    """Join answers by tag, in any letter case. A later yes or no replaces an earlier one."""
    latest: dict[str, tuple[str, bool | None]] = {}
    for tag, said in (pair for answers in sources for pair in answers.items()):
        if said is not None or tag.casefold() not in latest:
            latest[tag.casefold()] = tag, said
    return dict(latest.values())


def _photos_by_folder(paths: Sequence[Path]) -> Iterator[tuple[Path, Iterator[Path]]]:
    found = (walk(path) if path.is_dir() else [(path, None)] for path in paths)
    photos = (file for files in found for file, why in files if why is None)
    return groupby(photos, key=lambda photo: photo.parent)


def _real(photo: Path) -> Path:
    return photo.parent.resolve() / photo.name
