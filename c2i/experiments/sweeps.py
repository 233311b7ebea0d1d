"""Scores against the values of a parameter, averaged over seeds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from c2i.experiments.comparison import compare
from c2i.experiments.table_text import Basis, number, write_latex
from c2i.photos.decoding import PathLike
from c2i.runtime.formulas import write_csv
from c2i.runtime.progress import progress
from c2i.runtime.wording import counted
from c2i_core.arrays import check_count

_OF_A_RUN = ["seed", "method", "measure", "score"]


@dataclass(frozen=True, repr=False)
class Sweep:
    """What `sweep` measured. `c2i.plots.sweeps` draws it.

    Attributes:
        runs: a column for each parameter, with its values as text, and then `seed`, `method`,
            `measure` and `score`.
        basis: the names of the `source` and the `features`.
    """

    runs: pd.DataFrame
    basis: Basis = field(default_factory=Basis)

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters."""
        return self.runs.columns.drop(_OF_A_RUN).tolist()

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each value, measure and method: the `mean`, the `sd` and the `seeds`."""
        scores = self.runs.groupby([*self.parameters, "measure", "method"], sort=False)["score"]
        return scores.agg(mean="mean", sd="std", seeds="count")

    @property
    def cells(self) -> pd.DataFrame:
        """Values × methods: each mean ± its standard deviation, as text."""
        cells: dict[str, dict[str, str]] = {}
        for (*values, measure, method), mean, sd, _ in self.summary.itertuples():
            text = number(mean, ".3f") + (f" ± {sd:.3f}" if sd > 0 else "")
            cells.setdefault(f"{method} ({measure})", {})[", ".join(values)] = text
        return pd.DataFrame(cells).fillna("").rename_axis(", ".join(self.parameters))

    @property
    def caption(self) -> str:
        """What the figures are, and what they were measured on."""
        seeds = self.summary["seeds"].max()
        spread = (
            f"Mean ± standard deviation over {seeds} seeds" if seeds > 1 else counted(1, "seed")
        )
        return f"{spread}. {self.basis.caption}".strip()

    def export(self, folder: PathLike) -> None:
        """Write sweep.csv and sweep.tex with the means, and sweep-runs.csv with every seed."""
        folder = Path(folder).expanduser()
        # A swept source or swept features have their column already.
        basis = self.basis._replace(
            **{own: None for own in Basis._fields if own in self.parameters}
        )
        write_csv(folder / "sweep.csv", basis.beside(self.summary))
        write_csv(folder / "sweep-runs.csv", basis.beside(self.runs).set_index(self.parameters))
        write_latex(folder / "sweep.tex", self.cells, self.caption)

    def __repr__(self) -> str:
        return repr(self.cells)


def sweep(
    methods: Mapping[str, Any],
    parameter: str,
    values: Iterable[Any],
    bags: Any,
    labels: ArrayLike,
    *,
    n_seeds: int = 3,
    **options: Any,
) -> Sweep:
    """Compare methods by MAP at each value of a parameter, and average over seeds.

    A method without that parameter is fitted only once for each seed. A seed sets every
    `random_state` of the methods, and that of the folds when `cv` is a number.

    Args:
        methods: estimators by name, as for `compare`.
        parameter: a name that `set_params` takes, such as "l2", or in a pipeline "lc2il1__l2".
        values: the values to try. For such as functions, give a mapping from a name to each.
        bags: one item per image, as for `compare`.
        labels: boolean, images × classes.
        n_seeds: how many seeds, counted from `random_state`.
        options: the other arguments of `compare`.

    >>> import numpy as np
    >>> from c2i.models import C2I, LC2IL1
    >>> labels = np.arange(12)[:, None] % 2 == 0
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal([[0], [20 * has]]) for (has,) in labels]
    >>> methods = {"LC2I-L1": LC2IL1(), "C2I": C2I()}
    >>> sweep(methods, "relative_C", [3, 10], bags, labels, cv=2, n_seeds=2).cells.index.tolist()
    ['3', '10']
    """
    check_count(n_seeds, "n_seeds")
    named = values.items() if isinstance(values, Mapping) else [(own, own) for own in values]
    by_name, first_seed = {_as_text(n): own for n, own in named}, options.pop("random_state", 0)
    affected = [name for name, method in methods.items() if parameter in _parameters(method)]
    if not affected:
        raise ValueError(f"none of the methods has a parameter {parameter!r}")
    if not 0 < len(by_name) == len(named):
        raise ValueError("values must hold at least one value, and each needs a name of its own")
    if parameter in _OF_A_RUN:
        raise ValueError(f"a parameter called {parameter!r} would clash with a column of the runs")

    def maps(chosen: Mapping[str, Any], seed: int, **setting: Any) -> dict[str, float]:
        seeded = {name: _configured(method, seed, setting) for name, method in chosen.items()}
        return compare(seeded, bags, labels, random_state=seed, **options).summary["map"].to_dict()

    rows = []
    others = {name: method for name, method in methods.items() if name not in affected}
    for seed in progress(range(first_seed, first_seed + n_seeds), "Seeds"):
        fixed = maps(others, seed) if others else {}
        for text, value in by_name.items():
            found = fixed | maps({n: methods[n] for n in affected}, seed, **{parameter: value})
            rows += [(text, seed, name, "MAP", found[name]) for name in methods]
    basis = Basis(options.get("source"), options.get("features"))
    return Sweep(pd.DataFrame(rows, columns=[parameter, *_OF_A_RUN]), basis)


def _parameters(method: Any) -> dict[str, Any]:
    return method.get_params() if hasattr(method, "get_params") else {}


def _configured(method: Any, seed: int, setting: dict[str, Any]) -> Any:
    seeds = {name: seed for name in _parameters(method) if name.endswith("random_state")}
    return clone(method).set_params(**seeds | setting) if seeds or setting else method


def _as_text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else getattr(value, "__name__", str(value))
