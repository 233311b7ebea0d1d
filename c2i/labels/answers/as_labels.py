"""A review's answers as labels: on their own, or as corrections of other labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from c2i.datasets.listing import Listing
from c2i.datasets.wording import counted, remark
from c2i.labels.answers.following import located, verdicts
from c2i.labels.answers.keeping import Answers
from c2i.labels.builder import Labels, LabelsBuilder

BIASED = (
    "A review asks mostly about hard cases, so figures that are measured on its answers do not "
    "hold for the library. Its random check gives the library's precision."
)


def read_answer_table(listing: Listing, path: Path) -> Labels:
    """Read a table of answers. Whatever was not answered is unknown."""
    table, builder = Answers(path), LabelsBuilder(listing)
    here, gone = located(table.entries, listing)
    builder.problems += [f"{notice.rstrip('.')}." for notice in table.notices]
    numbers = {name: i for i, name in enumerate(listing.photo_names)}
    standing = verdicts(here)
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
