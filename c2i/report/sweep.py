"""A report for each combination of some parameters' values, and an index that compares them."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from c2i.markup import render
from c2i.notebook.parameters import checked_settings
from c2i.report.findings import CONTEXTUAL
from c2i.report.runner import write_report
from c2i.report.sharing import without_folders
from c2i.runtime.files import check_writable, write_text

_MOST_RUNS = 200


class _Report(NamedTuple):
    """A row of the index."""

    title: str
    folder: str
    scores: dict[str, list[float]]  # By column: a figure, and the ends of its interval.


def write_sweep(
    values: Mapping[str, Any],
    sweeps: Sequence[tuple[str, str]],
    out: Path,
    scheduler: str | None = None,
) -> Path:
    """Write the reports and index.html. One failed run stops no other.

    `sweeps` pairs a parameter's name with its values, parted by commas.
    """
    runs = _combinations(sweeps)
    settings = [checked_settings({**values, **run}) for run in runs]
    check_writable(out / "index.html")
    reports, failures = [], []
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
            results = json.loads((out / folder / "results.json").read_bytes())
            reports.append(_Report(title, folder, _scores(results)))
    columns = dict.fromkeys(name for report in reports for name in report.scores)
    index = render("sweep.html", reports=reports, columns=columns, failures=failures)
    write_text(out / "index.html", index)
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


def _scores(results: dict[str, Any]) -> dict[str, list[float]]:
    """Return each method's MAP and the annotator's F1, from a report's results.json."""

    def with_interval(row: dict[str, float], key: str) -> list[float]:
        return [row[key], row[f"{key}_low"], row[f"{key}_high"]]

    scores = {name: with_interval(row, "map") for name, row in results["methods"].items()}
    if annotation := results["annotation"]:
        scores[f"{CONTEXTUAL}'s F1"] = with_interval(annotation["metrics"][CONTEXTUAL], "f1")
    return scores
