"""An evaluation as JSON or as one CSV table. docs/formats.md describes both."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from c2i.datasets.collection import Collection

FORMAT = 1


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".json", ".csv"):
        raise ValueError(f"an evaluation is saved as .json or .csv, which {path.name} is not")


def as_json(
    photos: Collection, left_out: int, summary: pd.DataFrame, per_class: pd.DataFrame
) -> str:
    record = {
        "format": FORMAT,
        "data": photos.name,
        "photos": len(photos),
        "training_photos_left_out": left_out,
        "summary": _rows(summary),
        "per_class": _rows(per_class),
    }
    return json.dumps(record, indent=2, allow_nan=False)


def long_table(summary: pd.DataFrame, per_class: pd.DataFrame) -> pd.DataFrame:
    """Return a row per class and figure. The overall figures come first, and have no class."""
    figures = [name for name in per_class if not name.endswith(("_low", "_high"))]
    rows = [("", *row) for row in summary.itertuples()] + [
        (label, name, row[name], row.get(f"{name}_low"), row.get(f"{name}_high"))
        for label, row in per_class.iterrows()
        for name in figures
    ]
    table = pd.DataFrame(rows, columns=["class", "figure", *summary.columns])
    return table.set_index("class").assign(**{"c2i format": FORMAT})


def _rows(table: pd.DataFrame) -> dict[str, Any]:
    return table.astype(object).where(table.notna(), None).to_dict(orient="index")
