"""The files in which a comparison of methods or of metrics is exported."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.experiments.environment import environment
from c2i.experiments.table_text import Basis, interval, write_latex
from c2i.runtime.files import write_text
from c2i.runtime.formulas import write_csv

EXPORT_FORMAT = 1


def image_table(names: Sequence[object] | None, groups: np.ndarray) -> pd.DataFrame:
    """Return each image's name, by default its number, and its group."""
    names = range(len(groups)) if names is None else names
    if len(names) != len(groups):
        raise ValueError(f"there are {len(groups)} images, but {len(names)} image_names")
    return pd.DataFrame({"name": map(str, names), "group": groups}).rename_axis("image")


def label_table(labels: np.ndarray, known: np.ndarray, classes: pd.Index) -> pd.DataFrame:
    """Return images × classes: 1, 0, or missing where the label is unknown."""
    return pd.DataFrame(labels, columns=classes, dtype="Int8").where(known).rename_axis("image")


def write_export(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    cells: pd.DataFrame,
    gains: pd.DataFrame,
    *,
    baseline: str,
    basis: Basis,
    fingerprint: str | None,
) -> None:
    """Write each table as CSV, the cells and their gains as summary.tex, and export.json."""
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)
    intervals = pd.Series({name: interval(*row) for name, *row in gains.itertuples()}, dtype=object)
    cells = cells.assign(**{f"Gain over {baseline} (95%)": intervals})
    write_latex(folder / "summary.tex", cells.fillna(""), basis.caption)
    record = {"format": EXPORT_FORMAT, "baseline": str(baseline), "data": fingerprint}
    record |= basis._asdict() | {"environment": environment()}
    write_text(folder / "export.json", json.dumps(record, indent=2, ensure_ascii=False) + "\n")
