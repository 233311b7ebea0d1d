"""Labelled feature vectors, for data whose images are not at hand."""

import os
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from c2i.datasets.vector_files import VectorTable, mulan_labels, read_vector_table
from c2i.labels.tables.cells import (
    ALLOWED_CELLS,
    UNKNOWN,
    UNKNOWN_BESIDE_TAGS,
    cell_meaning,
    column_role,
    labels_from_meanings,
    split_tags,
)
from c2i.labels.tags import labels_from_tags
from c2i.photos.decoding import PathLike
from c2i_core.arrays import as_class_names, as_groups, as_labels, as_matrix


class Vectors:
    """Feature vectors and their labels, for images that are not at hand.

    `features` is images × d, and `feature_names` names its columns or is None. `classes`, `labels`,
    `known` and `groups` are as in Collection.
    """

    def __init__(
        self,
        features: ArrayLike,
        classes: Iterable[str],
        labels: ArrayLike,
        *,
        known: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        feature_names: Iterable[str] | None = None,
    ) -> None:
        self.features = as_matrix(features, "features", "images × d")
        self.labels, self.known = as_labels(labels, known, len(self.features))
        self.classes = as_class_names(classes, labels)
        self.groups = as_groups(groups, len(self.features))
        self.feature_names = None if feature_names is None else list(feature_names)
        if self.feature_names is not None and len(self.feature_names) != self.features.shape[1]:
            raise ValueError(f"feature_names must name all {self.features.shape[1]} columns")

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        images, d = self.features.shape
        return f"<Vectors: {images} images, {d} dimensions, {len(self.classes)} classes>"


def read_vectors(path: PathLike, *, labels: PathLike | Sequence[str] | None = None) -> Vectors:
    r"""Read an ARFF, CSV, .npz, .fvec or .hvecs file with a row per image.

    `labels` is a list of the columns that are classes, a Mulan XML file that lists them, or a
    second file with the labels of the same rows. Without it, the file itself must say.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "shots.csv")
    ...     _ = path.write_text("x,y,tags\n0.5,1,sea;sky\n2,3,sky")
    ...     vectors = read_vectors(path)
    >>> vectors.classes, vectors.features.tolist()
    (['sea', 'sky'], [[0.5, 1.0], [2.0, 3.0]])
    """
    table = source = read_vector_table(Path(path).expanduser())
    if labels is None:
        columns = table.label_columns
    elif not isinstance(labels, str | os.PathLike):
        columns = list(labels)
    elif labels in table.cells:
        columns = [str(labels)]
    elif Path(labels).suffix.lower() == ".xml":
        columns = mulan_labels(Path(labels).expanduser())
    else:
        source = read_vector_table(Path(labels).expanduser())
        _check_same_rows(table, source)
        columns = source.label_columns or source.plain_columns
    if not columns:
        raise ValueError(
            f"{table.name} does not say which columns are labels. Pass labels= a list of column "
            "names, a Mulan XML file, or a file with a row of labels per vector."
        )
    if missing := [name for name in columns if name not in source.cells]:
        raise ValueError(f"{source.name} has no column {missing[0]!r}")

    is_tag_list = len(columns) == 1 and column_role(columns[0]) == "tags"
    classes, values, known = (
        _read_tag_column(source, columns[0])
        if is_tag_list
        else _read_class_columns(source, columns)
    )
    taken = set(columns if source is table else ())
    names = [name for name in table.plain_columns if name not in taken]
    features, groups = _read_features(table, names), table.groups or source.groups
    if "group" in map(column_role, set(columns) & set(source.other_columns)):
        groups = None  # That column was asked for as a class.
    return Vectors(features, classes, values, known=known, groups=groups, feature_names=names)


def _check_same_rows(table: VectorTable, source: VectorTable) -> None:
    if len(table.cells) != len(source.cells):
        raise ValueError(
            f"{table.name} has {len(table.cells)} rows, but {source.name} has {len(source.cells)}. "
            "Empty lines do not count, so give a table with untagged rows an id column."
        )
    for first, second in product(table.name_columns, source.name_columns):
        ours, theirs = table.cells[first].to_numpy(), source.cells[second].to_numpy()
        name_the_same_rows = first == second or set(ours) == set(theirs)
        if name_the_same_rows and len(differing := np.flatnonzero(ours != theirs)):
            row = differing[0]
            raise source.error(row, f"{theirs[row]!r} stands where {table.name} has {ours[row]!r}")


def _read_features(table: VectorTable, columns: list[str]) -> np.ndarray:
    if not columns:
        raise ValueError(f"{table.name} has no column of features")
    cells = table.cells[columns]
    try:
        values = cells.to_numpy(float)
    except ValueError:
        text = cells.astype(str)
        _check_commas(table, text)
        plain = text.replace({",": ".", "−": "-"}, regex=True)
        values = plain.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if len(faulty := np.argwhere(~np.isfinite(values))):
        row, column = faulty[0]
        cause = f"{str(cells.iat[row, column])!r} under {columns[column]!r} is not a finite number"
        raise table.error(row, cause)
    return values


def _check_commas(table: VectorTable, text: pd.DataFrame) -> None:
    """Refuse a comma that could as well separate thousands as be a decimal mark."""
    cells = pd.Series(text.to_numpy().ravel())
    with_comma = cells[cells.str.contains(",")]
    could_group = with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all()
    if len(with_comma) and (could_group or cells.str.contains(".", regex=False).any()):
        row, value = with_comma.index[0] // text.shape[1], with_comma.iloc[0]
        raise table.error(row, f"the comma in {value!r} is ambiguous; write numbers like 1234.5")


def _read_class_columns(
    table: VectorTable, columns: list[str]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    texts = table.cells[columns].to_numpy().astype(str)
    distinct, where = np.unique(texts, return_inverse=True)
    meanings = np.array([cell_meaning(text) or "" for text in distinct])[where].reshape(texts.shape)
    if len(faulty := np.argwhere(meanings == "")):
        row, column = faulty[0]
        cause = f"{str(texts[row, column])!r} under {columns[column]!r} is not {ALLOWED_CELLS}"
        raise table.error(row, cause)
    return columns, *labels_from_meanings(meanings)


def _read_tag_column(table: VectorTable, column: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    tagged = []
    for row, tags in enumerate(map(split_tags, table.cells[column].astype(str))):
        if UNKNOWN not in tags:
            tagged.append((row, tags))
        elif len(tags) > 1:
            raise table.error(row, UNKNOWN_BESIDE_TAGS)
    spellings, labels, known = labels_from_tags(tagged, len(table.cells))
    return list(spellings), labels, known
