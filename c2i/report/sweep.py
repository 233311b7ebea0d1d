"""A report for each combination of some parameters' values, and an index that compares them."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from html import escape
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from c2i.notebook.parameters import checked_settings
from c2i.notebook.text import say
from c2i.report.findings import CONTEXTUAL
from c2i.report.runner import page, write_report
from c2i.report.sharing import without_folders
from c2i.runtime.files import check_writable, write_text

_MOST_RUNS = 200
_CAUTION = (
    "A cell holds a method's MAP, or an annotator's F1, with its 95% interval. These are held-out "
    "scores: choosing the best row by them flatters its figure. The notebooks' widgets tune on "
    "validation photos instead."
)


def write_sweep(
    values: Mapping[str, Any],
    sweeps: Sequence[tuple[str, str]],
    out: Path,
    scheduler: str | None = None,
) -> Path:
    """`sweeps` pairs a name with its values, parted by commas. One failed run stops no other."""
    runs = _combinations(sweeps)
    settings = [checked_settings({**values, **run}) for run in runs]
    check_writable(out / "index.html")
    rows, failures = {}, []
    for number, (run, chosen) in enumerate(zip(runs, settings, strict=True), 1):
        title = without_folders(", ".join(f"{n} = {value}" for n, value in run.items()), chosen)
        folder = f"{number:02}-" + re.sub(r"[^A-Za-z0-9_.]+", "-", title)[:60].rstrip("-.")
        print(f"Report {number} of {len(runs)}: {title}", file=sys.stderr)
        try:
            write_report(chosen, out / folder, scheduler)
        except (ValueError, OSError) as error:
            failures.append(without_folders(f"{title}: {error}", chosen, out))
            with suppress(OSError):
                (out / folder).rmdir()  # Only if it is empty.
        else:
            link = f'<a href="{folder}/report.html">{escape(title)}</a>'
            rows[link] = _cells(json.loads((out / folder / "results.json").read_bytes()))
    write_text(out / "index.html", _index(rows, failures))
    if failures:
        raise ValueError(
            f"{len(failures)} of {len(runs)} reports failed, the first at {failures[0]}"
        )
    return out / "index.html"


def _combinations(sweeps: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    choices: dict[str, list[str]] = {}
    count = 1
    for name, text in sweeps:
        if name in choices:
            raise ValueError(f"{name} is swept twice: give all its values at once")
        # A comma inside brackets belongs to a list, such as the margins.
        parts = re.split(r",(?![^\[]*\])", text)
        choices[name] = list(dict.fromkeys(part.strip() for part in parts))
        count *= len(choices[name])
    if count > _MOST_RUNS:
        raise ValueError(f"this sweep has {count} reports, and the limit is {_MOST_RUNS}")
    return [dict(zip(choices, run, strict=True)) for run in product(*choices.values())]


def _cells(results: dict[str, Any]) -> dict[str, str]:
    def cell(row: dict[str, float], key: str) -> str:
        return f"{row[key]:.3f}<br><small>{row[f'{key}_low']:.3f}–{row[f'{key}_high']:.3f}</small>"

    cells = {name: cell(row, "map") for name, row in results["methods"].items()}
    if annotation := results["annotation"]:
        cells[f"{CONTEXTUAL}'s F1"] = cell(annotation["metrics"][CONTEXTUAL], "f1")
    return cells


def _index(rows: dict[str, dict[str, str]], failures: list[str]) -> str:
    """The rows are already HTML."""
    with pd.option_context("display.max_colwidth", None):
        cells = pd.DataFrame(list(rows.values()), list(rows))
        table = cells.to_html(border=0, escape=False, na_rep="–") if rows else ""
    failed = "".join(say(f"Failed at {failure}").html for failure in failures)
    return page("c2i sweep", f"<h1>Reports compared</h1>{say(_CAUTION).html}{table}{failed}")
