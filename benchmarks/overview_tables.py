"""The tables of the README and docs/results.md."""

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.patch_tables import SETS, published
from benchmarks.records import FOLDER, load, load_environment
from c2i.experiments.annotation import CML, DISCRIMINANT, EUCLIDEAN

_PAPERS_F1 = 0.380  # Of CML with λ = 0.1 on Corel, from Table 1 of the contextual-metrics paper.


def _headline() -> str:
    methods, columns = ["LC2I-L1", "C2I", "BoW", "NBNN kernel", "Local NBNN, relative"], {}
    for name, title in SETS.items():
        here, paper = load(name, "runs").groupby("method")["map"].mean(), published(name)["map"]
        columns[title] = {
            method: f"{here[method]:.3f}" + (f" ({paper[method]:.3f})" if method in paper else "")
            for method in methods
        }
    return from_frame(pd.DataFrame(columns), "MAP (the paper's)")


def _headline_annotation() -> str:
    f1 = load("annotation-corel5k", "test").set_index("metric")["f1"]
    cells = {name: f"{f1[name]:.3f}" for name in (EUCLIDEAN, CML, DISCRIMINANT)}
    cells[CML] += f" ({_PAPERS_F1:.3f})"
    return markdown(["F1 (the paper's)", *cells], [["Corel5k", *cells.values()]])


def _environment() -> str:
    records = [load_environment(path.stem) for path in FOLDER.glob("*.json")]
    software = {
        ", ".join(f"{name} {version}" for name, version in facts.items() if name != "hardware")
        for facts in records
    }
    machines = sorted({facts["hardware"] for facts in records})
    heading = f"Measured with {'; and with '.join(sorted(software))}, on these machines:"
    return "\n".join([heading, "", *(f"- {machine}" for machine in machines)])


TABLES: Tables = {
    "headline": _headline,
    "headline_annotation": _headline_annotation,
    "environment": _environment,
}
