"""A report for each combination of some parameters' values, and their scores over seeds."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from c2i.datasets import open_source
from c2i.experiments import Sweep
from c2i.experiments.table_text import Basis
from c2i.markup import render
from c2i.markup.cards import chart
from c2i.markup.text import table
from c2i.notebook.parameters import Settings, checked_settings, origin_of
from c2i.plots import sweeps as sweep_plots
from c2i.report.findings import CONTEXTUAL
from c2i.report.measuring import Experiments
from c2i.report.runner import write_report
from c2i.report.sharing import without_folders
from c2i.runtime.cluster import on_cluster
from c2i.runtime.files import check_writable, write_text
from c2i.runtime.scratch import scratch_folder

_MOST_RUNS = 200
_SEED = "random_state"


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
    n_seeds: int = 3,
) -> Path:
    """Write the reports, index.html, and the figure and tables. A failed run stops no other.

    `sweeps` pairs a parameter's name with its values, parted by commas. A report has the first of
    `n_seeds` seeds, unless the seed is swept itself. Whatever a value does not affect is reused.
    """
    runs = _combinations(sweeps)
    settings = [checked_settings({**values, **run}) for run in runs]
    check_writable(out / "index.html")
    reports, failures, scores = [], [], []
    with scratch_folder() as reuse:
        for number, (run, chosen) in enumerate(zip(runs, settings, strict=True), 1):
            run = without_folders(run, chosen)
            title = ", ".join(f"{name} = {value}" for name, value in run.items())
            folder = f"{number:02}-" + re.sub(r"[^A-Za-z0-9_.]+", "-", title)[:60].rstrip("-.")
            print(f"Report {number} of {len(runs)}: {title}", file=sys.stderr)
            try:
                write_report(chosen, out / folder, scheduler, reuse)
                results = json.loads((out / folder / "results.json").read_bytes())
                reports.append(_Report(title, folder, _scores(results)))
                with on_cluster(scheduler):
                    rows = _over_seeds(chosen, 1 if _SEED in run else n_seeds, reuse)
                scores += [run | row for row in rows]
            except (ValueError, OSError) as error:
                failures.append(without_folders(f"{title}: {error}", chosen, out))
                with suppress(OSError):
                    (out / folder).rmdir()  # Only if it is empty.
    parameters = [name for name in runs[0] if name != _SEED] or [_SEED]
    parts = _exported(pd.DataFrame(scores), parameters, out) if scores else []
    columns = dict.fromkeys(name for report in reports for name in report.scores)
    index = render("sweep.html", parts=parts, reports=reports, columns=columns, failures=failures)
    write_text(out / "index.html", index)
    if failures:
        raise ValueError(
            f"{len(failures)} of {len(runs)} reports failed, the first at {failures[0]}"
        )
    return out / "index.html"


def _over_seeds(settings: Settings, n_seeds: int, reuse: Path) -> list[dict[str, Any]]:
    """Return a row for each seed and method, with its score and what that is of."""
    photos, rows = open_source(**origin_of(dict(settings))), []
    for seed in range(settings.random_state, settings.random_state + n_seeds):
        experiments = Experiments(photos, settings.model_copy(update={_SEED: seed}), reuse)
        results: dict[str, Any] = {
            "MAP": experiments.comparison(),
            "F1": experiments.annotation()[1],
        }
        rows += [
            {"seed": seed, "method": method, "measure": measure, "score": score}
            | {f"basis {name}": own for name, own in result.basis._asdict().items()}
            for measure, result in results.items()
            if result is not None
            for method, score in result.summary[measure.lower()].items()
        ]
    return rows


def _exported(scores: pd.DataFrame, parameters: list[str], out: Path) -> list[str]:
    """Write the sweep's files, and return its figure and table as HTML."""
    basis = Basis(*("; ".join(scores[f"basis {name}"].unique()) for name in Basis._fields))
    result = Sweep(scores[[*parameters, "seed", "method", "measure", "score"]], basis)
    sweep_plots.export(result, out)
    figure = chart(sweep_plots.figure(result), "Each method's score, as in the table below")
    return [figure.html, table(result.cells, "", result.caption).html]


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
