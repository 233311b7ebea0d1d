"""The page of the claims: running the study for it, its sections in order, and claims.json."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from c2i.datasets import StoredBags
from c2i.experiments import ClaimStudy, check_claims, published
from c2i.experiments.claims.plan import IGNORED_SPLIT
from c2i.experiments.claims.statements import CLAIMS, CML, DENSE, FIRST, SECOND, TITLES
from c2i.experiments.claims.study import OWN_FEATURES
from c2i.experiments.claims.verdicts import (
    DOES_NOT_HOLD,
    HOLDS,
    LEAST_RATIO,
    MEASURES,
    NOT_SHOWN,
    in_figures,
)
from c2i.experiments.environment import environment
from c2i.experiments.table_text import Basis, interval, mean_and_spread, number
from c2i.features.network import NetworkExtractor
from c2i.markup import macros
from c2i.markup.text import Text, bullets, caution, folded, heading, say, table
from c2i.notebook import annotation_text, tagger_text
from c2i.notebook.parameters import OF_AN_EXTRACTOR, ClaimsSettings
from c2i.photos.collection import Collection
from c2i.photos.decoding import PathLike
from c2i.report.rerunning import how_to_rerun
from c2i.report.sharing import shareable, without_folders
from c2i.runtime.files import write_text
from c2i.runtime.wording import counted, listed
from c2i.tagger.choices import build_features
from c2i.tagger.configuring import configured_features, features_name

CLAIMS_FORMAT = 1
_FEW_PHOTOS = 100  # To test on. Below that, most differences are too small to show.
_SEVERAL_LABELS = 1.2  # On average.
_NEARLY_EUCLIDEAN = 0.1  # As a distance from the identity.
_HTML = macros("verdicts.html")
_METHODS = {
    FIRST: "The first paper cuts photos into patches. Its method, LC2I-L1, keeps the few patches "
    "that tell a class best, and measures how well a new photo matches them. A penalty keeps them "
    "few, and the setting C weakens it. Its rivals are described further down. Accuracy is mean "
    "average precision (MAP), which is 1 when each class's photos are ranked first.",
    SECOND: "The second paper tags a photo by the votes of its nearest training photos. Its "
    "method, contextual metric learning (CML), learns what is near for each class, helped by the "
    "classes that occur with it. ITML is an earlier way to learn that, and Euclidean distance "
    "learns nothing. F1 joins the share of the tags that are right with that of the labels found.",
}


def run_study(photos: Collection, settings: ClaimsSettings, resume: PathLike | None) -> ClaimStudy:
    """Test the claims with these settings. `device` and `weights` go only to networks."""
    options, extractors = settings.model_dump(include=set(OF_AN_EXTRACTOR)), {}
    if isinstance(photos, StoredBags):
        if unused := settings.changed().keys() & {"features", *OF_AN_EXTRACTOR}:
            raise ValueError(f"{photos.name} holds its own features, so leave out {min(unused)}")
    else:
        names = [features_name(name, options, photos) for name in settings.features.split(",")]
        networks = [name for name in names if isinstance(build_features(name), NetworkExtractor)]
        plain = options | {"device": None, "weights": None} if networks else options
        extractors = {n: configured_features(n, options if n in networks else plain) for n in names}
    shared = {"protocol", "n_splits", "n_classes", "n_tags", "max_patches", "random_state"}
    return check_claims(photos, extractors, resume=resume, **settings.model_dump(include=shared))


def save(study: ClaimStudy, settings: ClaimsSettings, folder: Path) -> None:
    """Write claims.json."""
    tables = {name: getattr(study, name) for name in ("claims", "untested", "methods")}
    record = {
        "format": CLAIMS_FORMAT,
        "data": study.data,
        "features": study.features,
        **{name: json.loads(own.to_json(orient="records")) for name, own in tables.items()},
        "parameters": shareable(settings).plain(),
        "environment": environment(),
    }
    text = json.dumps(without_folders(record, settings), indent=2, ensure_ascii=False)
    write_text(folder / "claims.json", text + "\n")


def verdicts(study: ClaimStudy) -> Iterator[Text]:
    """Name the data and the features, and give each claim its verdicts."""
    data = study.data
    kinds = " and with ".join(map(_features_in_words, study.features))
    yield say(
        f"These verdicts are for “{data['name']}”,",
        f"with {counted(len(data['classes']), 'class', 'classes')}.",
        f"Each claim was tested with {kinds}, on {data['description']}.",
        f"A split has {data['train']} training and {data['test']} test photos.",
        "A claim is “not shown” if these photos give neither method a clear lead.",
        "Click on a claim for the paper's own words and figures.",
    )
    yield from _cautions(data)
    for paper in FIRST, SECOND:
        yield heading(TITLES[paper])
        yield say(_METHODS[paper], *(_tally(study, paper, name) for name in study.features))
        yield _verdict_table(study, paper)
        if paper == FIRST:
            yield _on_plain_distances(study)


def _cautions(data: dict[str, Any]) -> Iterator[Text]:
    """Say before the verdicts what limits them."""
    if data["tested_groups"] < min(_FEW_PHOTOS, data["tested"] / 2):
        yield caution(
            f"The {data['tested']} test photos lie in so few groups that they count as about",
            f"{data['tested_groups']}. Only large differences can show.",
        )
    elif data["tested"] < _FEW_PHOTOS:
        yield caution(f"With only {data['tested']} test photos, only large differences can show.")
    if data["labels_per_image"] < _SEVERAL_LABELS:
        yield caution(
            "Both papers are about photos with several labels, and these have",
            f"{data['labels_per_image']:.2f} on average. The first paper does not expect to beat",
            "I2C and its kin on such photos, so a claim that fails here may still hold elsewhere.",
        )
    if IGNORED_SPLIT in data["notes"]:
        yield caution(IGNORED_SPLIT)


def _on_plain_distances(study: ClaimStudy) -> Text:
    gains = [
        f"{interval(*own['relative'])} with {name}"
        for name, own in study.features.items()
        if own["relative"]
    ]
    return say(
        "Plain C2I and I2C are weak rivals, since some photos lie far from every class alike.",
        f"Corrected for that, C2I's gain over I2C is {', and '.join(gains)}." if gains else "",
    )


def _features_in_words(name: str) -> str:
    if name == OWN_FEATURES:
        return "the file's own features"
    kind = {"sift": "the papers' features", "classic": "colour and texture"}
    return f"{kind.get(name, 'a pretrained network')} ({name})"


def _tally(study: ClaimStudy, paper: str, features: str) -> str:
    """Count the verdicts on accuracy. Those on cost would hide them."""
    rows = study.claims[study.claims["low"].notna()]
    counts = Counter(rows["verdict"][(rows["paper"] == paper) & (rows["features"] == features)])
    holds, fails, undecided = counts[HOLDS], counts[DOES_NOT_HOLD], counts[NOT_SHOWN]
    return (
        f"With {features} features, of {counts.total()} claims about accuracy "
        f"{counted(holds, 'holds', 'hold')}, {counted(fails, 'does not', 'do not')}, and "
        f"{counted(undecided, 'is', 'are')} not shown."
    ) * bool(counts)


def _verdict_table(study: ClaimStudy, paper: str) -> Text:
    cells = {
        (row["claim"], row["features"]): (row["verdict"], in_figures(row))
        for _, row in study.claims.iterrows()
    }
    cells |= {(r.claim, r.features): ("not tested", r.reason) for r in study.untested.itertuples()}
    rows = [
        (
            claim,
            MEASURES[claim.measure].title,
            [cells[claim.claim, name] for name in study.features],
        )
        for claim in CLAIMS
        if claim.paper == paper
    ]
    caption = (
        "A figure is the measured gain of the method that the claim favours, with its 95% "
        "interval, or a ratio of costs. "
        + Basis(study.data["name"], ", ".join(study.features)).caption
    )
    plain = study.verdicts.loc[[claim.claim for claim, *_ in rows]].to_string()
    return Text(_HTML.verdicts(list(study.features), rows, caption), plain)


def reading(study: ClaimStudy) -> Iterator[Text]:
    """Say how a verdict follows from the figures, and what it does not cover."""
    data = study.data
    if data["splits"] > 1:
        origin = (
            f"The intervals come from the spread over the {data['splits']} splits, and are widened "
            "because those share photos."
        )
    else:
        origin = (
            "The intervals come from resampling the test photos, so they leave out the luck of "
            "which photos trained. The protocol “paper” has several splits, and covers that."
        )
    points = [
        "A claim holds if its whole interval lies above 0, and does not hold if it lies below. It "
        "is not shown if the interval includes 0.",
        origin,
        "Each interval stands alone. Where two methods are equally good, about one in twenty still "
        "gives a verdict by chance.",
        f"A claim about cost has no interval. One method must be {LEAST_RATIO} times as cheap "
        "as the other, in every split. All nearest patches are found exactly here, while the first "
        "paper timed an approximate search.",
        "All methods meet the same splits and features. Each tries four values of each of its "
        "settings, on the same folds of the training photos. No test photo has a say in that.",
    ]
    is_part = data["dense"] != [data["matched"], data["test"]] or data["splits"] > 1
    if is_part and DENSE in study.claims["rival"].to_numpy():
        points.append(
            "A denser grid is costly, so that claim is tested on {} training and {} test "
            "photos.".format(*data["dense"])
        )
    yield bullets(points, if_none="")


def data(study: ClaimStudy, photos: Collection) -> Iterator[Text]:
    """Describe the photos and the features, and list all that was left out."""
    facts = study.data
    yield say(
        f"The classes are: {listed(facts['classes'], 70)}.",
        f"A photo has {facts['labels_per_image']:.2f} labels on average.",
        "A class's neighbours are the other classes that at least a tenth of its photos have.",
        f"It has {facts['neighbours']:.1f} of them on average.",
    )
    uses = [
        f"With {name} features, the first paper's methods see {own['patches']}."
        + (f" The second paper's see {own['vectors']}." if own["vectors"] else "")
        for name, own in study.features.items()
    ]
    yield bullets([*uses, *facts["notes"], *tagger_text.reading_notes(photos)], if_none="", most=30)


def first_paper(study: ClaimStudy) -> Iterator[Text]:
    """Tabulate the first paper's methods with each kind of features."""
    facts = study.data
    yield say(f"A random ranking of the test photos has a MAP of {facts['chance']:.3f}.")
    for name, rows in _methods(study, FIRST):
        cells = pd.DataFrame({"MAP": mean_and_spread(rows, "map")})
        if facts["paper_set"] and name == "sift":
            paper = published.tables_1_to_4(facts["paper_set"])["map"]
            cells[f"The paper, on its {facts['paper_set']}"] = paper.map("{:.3f}".format)
        cells["Difference from LC2I-L1"] = _gains(rows)
        cells["Patches kept"] = rows["kept"].dropna().map("{:.2%}".format)
        cells["ms a photo"] = (1000 * rows["seconds_per_image"]).apply(number, form="sig")
        cells["MB"] = rows["megabytes"].apply(number, form="sig")
        yield from _method_table(study, name, cells, rows)


def second_paper(study: ClaimStudy) -> Iterator[Text]:
    """Tabulate the metrics with each kind of features, and name their significant differences."""
    if SECOND not in study.methods["paper"].to_numpy():
        yield say("With a single class there is nothing to annotate.")
        return
    yield say(f"Each test photo is given {counted(study.data['n_tags'], 'tag')}.")
    for name, rows in _methods(study, SECOND):
        cells = {
            "Precision": rows["precision"].map("{:.3f}".format),
            "Recall": rows["recall"].map("{:.3f}".format),
            "F1": mean_and_spread(rows, "f1"),
            "Difference from Euclidean": _gains(rows),
            "MAP": rows["map"].map("{:.3f}".format),
            "From the identity": rows["from_identity"].map("{:.0%}".format),
        }
        yield from _method_table(study, name, pd.DataFrame(cells, rows.index), rows)
        yield annotation_text.differences(study.features[name]["differences"])
        if rows["from_identity"][CML] < _NEARLY_EUCLIDEAN:
            yield say(
                "CML did best on the training folds when it stayed close to Euclidean distance."
            )


def rerun(study: ClaimStudy, settings: ClaimsSettings) -> Iterator[Text]:
    """Give the command that makes this page again, with all parameters and versions."""
    return how_to_rerun("claims", settings, study.data["fingerprint"])


def _methods(study: ClaimStudy, paper: str) -> list[tuple[Any, pd.DataFrame]]:
    rows = study.methods[study.methods["paper"] == paper].set_index("method")
    return list(rows.groupby("features", sort=False))


def _method_table(
    study: ClaimStudy, features: str, cells: pd.DataFrame, rows: pd.DataFrame
) -> Iterator[Text]:
    caption = Basis(study.data["name"], features).caption
    yield heading(f"With {_features_in_words(features)}")
    yield table(cells, "", caption)
    settings = rows["setting"].dropna().to_frame("Chosen, and on how many splits")
    yield folded(table(settings, "", caption), "The settings that the training photos chose")


def _gains(rows: pd.DataFrame) -> pd.Series:
    gains = rows[["gain", "low", "high"]].dropna()
    return pd.Series({name: interval(*row) for name, *row in gains.itertuples()}, dtype=object)
