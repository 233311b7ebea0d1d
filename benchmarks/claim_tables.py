"""The verdicts and the methods' figures in the docs, from the result files of the claims."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

import pandas as pd

from benchmarks.claims import NETWORK, PAPERS, STUDIES
from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.records import load
from c2i.experiments.claims.statements import CLAIMS, CML, FIRST, SECOND
from c2i.experiments.claims.verdicts import DOES_NOT_HOLD, HOLDS, NOT_SHOWN, in_figures
from c2i.experiments.paper_methods import MAIN
from c2i.experiments.published import tables_1_to_4
from c2i.experiments.table_text import interval, mean_and_spread, number

_FEATURES = {PAPERS: "SIFT", NETWORK: "DINOv2"}
_OURS = "Discriminant"
_HEADLINES = [
    ("C2I", "I2C", "map"),
    (MAIN, "C2I", "map"),
    (MAIN, "LC2I-L2", "map"),
    (MAIN, "NBNN kernel", "map"),
    (MAIN, "BoW", "map"),
    (MAIN, "C2I", "seconds_per_image"),
    (CML, "Euclidean", "f1"),
    (CML, "ITML", "f1"),
    (CML, "CML, λ = 0", "f1"),
]


def _rows(name: str, table: str, paper: str, features: str) -> pd.DataFrame:
    rows = load(f"claims-{name}", table)
    return rows[(rows["paper"] == paper) & (rows["features"] == features)]


def _by_set(column: Callable[[str], pd.Series]) -> pd.DataFrame:
    return pd.concat({own.title: column(name) for name, own in STUDIES.items()}, axis=1, sort=False)


def _verdicts(paper: str, features: str) -> str:
    def column(name: str) -> pd.Series:
        rows = _rows(name, "claims", paper, features).set_index("claim")
        words = rows["verdict"].where(rows["verdict"] == NOT_SHOWN, "**" + rows["verdict"] + "**")
        return words + "<br>" + rows.apply(in_figures, axis=1)

    claims = [claim.claim for claim in CLAIMS if claim.paper == paper]
    cells = _by_set(column).reindex(claims).dropna(how="all")
    return from_frame(cells.fillna("not tested"), "Claim")


def _headline() -> str:
    found, rows = pd.concat(load(f"claims-{name}", "claims") for name in STUDIES), []
    for headline in _HEADLINES:
        own = found[(found[["method", "rival", "measure"]] == list(headline)).all(axis=1)]
        counts = (Counter(own["verdict"][own["features"] == name]) for name in _FEATURES)
        cells = [
            ", ".join(f"{word}: {n[word]}" for word in (HOLDS, DOES_NOT_HOLD, NOT_SHOWN) if n[word])
            for n in counts
        ]
        rows.append([own["claim"].iloc[0], *cells])
    return markdown(["Claim", "With the papers' features", "With DINOv2"], rows)


def _sets() -> str:
    def column(name: str) -> pd.Series:
        facts = load(f"claims-{name}", "facts").iloc[0]
        features = load(f"claims-{name}", "features").set_index("features")
        cells = {
            "Protocol": f"`{facts['protocol']}`",
            "Splits": facts["splits"],
            "Training photos": facts["train"],
            "Of those, for the first paper": facts["matched"],
            "Test photos": facts["test"],
            "Classes": len(facts["classes"]),
            "Labels per photo": f"{facts['labels_per_image']:.2f}",
            "Neighbours per class": f"{facts['neighbours']:.2f}",
            "Tags given to a photo": facts["n_tags"],
            "SIFT patches per photo": features["patches"][PAPERS].partition(" descriptors")[0],
            "MAP of a random ranking": f"{facts['chance']:.3f}",
        }
        return pd.Series(cells)

    return from_frame(_by_set(column), "")


def _methods(name: str, paper: str, features: str) -> pd.DataFrame:
    return _rows(name, "methods", paper, features).set_index("method")


def _means(paper: str, measure: str, features: str) -> pd.DataFrame:
    return _by_set(lambda name: mean_and_spread(_methods(name, paper, features), measure))


def _published(name: str) -> pd.DataFrame | None:
    paper_set = load(f"claims-{name}", "facts")["paper_set"].item()
    return tables_1_to_4(paper_set) if isinstance(paper_set, str) else None


def _table_1() -> str:
    cells = _means(FIRST, "map", PAPERS)
    for name, own in STUDIES.items():
        if (paper := _published(name)) is not None:
            cells[own.title] += paper["map"].map(" ({:.3f})".format).reindex(cells.index).fillna("")
    return from_frame(cells, "MAP (the paper's)")


def _costs(measure: str, title: str, cell: Callable[[float], str]) -> str:
    """Table 2 or 4, for the methods and the sets that the paper has."""
    columns = {}
    for name, own in STUDIES.items():
        if (paper := _published(name)) is not None:
            both = paper[measure].dropna(), _methods(name, FIRST, PAPERS)[measure]
            theirs, ours = (values.map(cell) for values in both)
            columns[own.title] = ours[theirs.index] + " (" + theirs + ")"
    return from_frame(pd.DataFrame(columns), f"{title} (the paper's)")


def _metrics(features: str) -> str:
    distances = _by_set(lambda name: _methods(name, SECOND, features)["from_identity"])
    cells = _means(SECOND, "f1", features) + distances.map(" ({:.0%})".format, "ignore")
    return from_frame(cells, "F1 (distance from the identity)")


def _relative_forms() -> str:
    def column(name: str) -> pd.Series:
        gains = load(f"claims-{name}", "features").set_index("features")["relative"]
        return gains.rename(_FEATURES).map(lambda gain: interval(*gain))

    return from_frame(_by_set(column), "Features")


def _discriminant() -> str:
    """Name the sets on which our own metric differs significantly in F1 from each rival."""
    ahead, behind = defaultdict(list), defaultdict(list)
    for name, own in STUDIES.items():
        for row in load(f"claims-{name}", "features").itertuples():
            place = f"{own.title} ({_FEATURES[row.features]})"
            for line in (line for line in row.differences if line.startswith("In F1")):
                winner, *losers = re.findall("“(.*?)”", line)
                if winner == _OURS:
                    for loser in losers:
                        ahead[loser].append(place)
                elif _OURS in losers:
                    behind[winner].append(place)
    rows = [
        [rival, *(", ".join(places[rival]) or "none" for places in (ahead, behind))]
        for rival in ("Euclidean", "ITML", CML)
    ]
    return markdown(["The discriminant metric against", "Is ahead on", "Is behind on"], rows)


_significant = partial(number, form="sig")
TABLES: Tables = {
    **{
        f"{word}_verdicts_{short.lower()}": partial(_verdicts, paper, features)
        for word, paper in [("first", FIRST), ("second", SECOND)]
        for features, short in _FEATURES.items()
    },
    **{
        f"metrics_{short.lower()}": partial(_metrics, features)
        for features, short in _FEATURES.items()
    },
    "headline_claims": _headline,
    "claim_sets": _sets,
    "relative_forms": _relative_forms,
    "table_1": _table_1,
    "table_1_dinov2": lambda: from_frame(_means(FIRST, "map", NETWORK), "MAP"),
    "table_2": partial(_costs, "kept", "Patches kept", "{:.2%}".format),
    "table_4": partial(_costs, "megabytes", "Megabytes", _significant),
    "discriminant": _discriminant,
}
