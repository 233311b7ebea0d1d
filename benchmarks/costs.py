"""Tables 3 and 4 alone. Their times depend on the machine, so all three sets run together.

Each method is fitted with the setting that it chose for Table 1, and must score as it did there.
"""

from ast import literal_eval
from collections.abc import Iterator

import joblib
import pandas as pd

from benchmarks.notebook_runs import STEPS
from benchmarks.records import SEED, WORK, load, save
from benchmarks.timing import agreement
from c2i import compare, load_dataset
from c2i.experiments.paper_methods import matched_bags, table_1
from c2i.experiments.splits import Protocol, paper_protocol
from c2i.photos.collection import fingerprint

_SPLITS, _METHODS = 3, 10
_MAP_TOLERANCE = 0.02  # A solver stops anywhere within its gap, and k-means magnifies rounding.


def run() -> None:
    protocols = {name: paper_protocol(load_dataset(name), _SPLITS, SEED) for name in STEPS}
    runs = pd.concat(part for name in STEPS for part in _runs(name, protocols[name]))
    data = joblib.hash([fingerprint(protocol.photos) for protocol in protocols.values()])
    save("costs", {"runs": runs}, data)


def _runs(source: str, protocol: Protocol) -> Iterator[pd.DataFrame]:
    photos, bags = protocol.photos, matched_bags(protocol, STEPS[source])
    recorded = load(source, "runs").set_index(["split", "method"])
    for number, split in enumerate(protocol.splits):
        earlier = recorded.loc[number]
        methods = {
            name: model.set_params(**_parameters(earlier["setting"][name]))
            for name, model in list(table_1(SEED).items())[:_METHODS]
        }
        runs = compare(
            methods,
            bags,
            photos.labels,
            cv=[split],
            groups=photos.groups,
            known=photos.known,
            costs=True,
            resume=WORK / "costs",
        ).runs.droplevel("split")
        change = (runs["map"] - earlier["map"]).abs().dropna()
        words = f"{change.idxmax()} has moved by {change.max():.3f} since the experiment {source}"
        agreement(change.max() <= _MAP_TOLERANCE, words)
        costs = runs[["map", "seconds_per_image", "megabytes"]].reset_index()
        yield costs.assign(source=source, split=number)


def _parameters(setting: str) -> dict[str, object]:
    name, _, value = setting.partition("=")
    return {name: literal_eval(value)} if setting else {}
