"""Testing every claim on a collection, with each kind of features."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from c2i.datasets import StoredBags
from c2i.experiments.annotation import EUCLIDEAN, usual_n_tags
from c2i.experiments.claims.plan import Plan
from c2i.experiments.claims.statements import CLAIMS, DENSE, FIRST, SECOND, Claim
from c2i.experiments.claims.trials import NEEDS_TWO_CLASSES, Trials
from c2i.experiments.claims.verdicts import Trial, UntestableError, judged
from c2i.experiments.intervals import effective_count
from c2i.experiments.paper_methods import MAIN
from c2i.experiments.published import paper_set_of
from c2i.experiments.splits import random_map
from c2i.experiments.table_text import chosen_settings, significant_differences
from c2i.features import PatchExtractor
from c2i.models import EmptyClassWarning
from c2i.photos.collection import Collection, fingerprint
from c2i.photos.decoding import PathLike
from c2i.tagger.configuring import configured_features, features_name
from c2i_core.arrays import check_count, digest
from c2i_core.metric import context_graph

OWN_FEATURES = "own"  # What stored bags are called.
_NO_CONTEXT = "No class occurs with another often enough to be its context."
_RELATIVE_C2I, _RELATIVE_I2C = "C2I, relative", "I2C, relative"
_COLUMNS = {
    FIRST: ["map", "kept", "seconds_per_image", "megabytes"],
    SECOND: ["f1", "precision", "recall", "n_plus", "map", "from_identity", "learning_seconds"],
}


@dataclass(frozen=True, repr=False)
class ClaimStudy:
    """What `check_claims` found.

    Attributes:
        claims: a row for each tested claim and each kind of `features`, with its `verdict`.
            [claims.json](formats.md#claimsjson) has the same columns.
        untested: a row for each other claim, with the `reason`.
        methods: a row for each kind of features, paper and method, with its means over the splits.
        features: for each kind, its `patches` and `vectors` in words; the gain of `relative` C2I
            over relative I2C, with its interval; and all significant `differences` between metrics.
        data: the source's name and size, the protocol, and `notes` on what was left out.
    """

    claims: pd.DataFrame
    untested: pd.DataFrame
    methods: pd.DataFrame
    features: dict[str, dict[str, Any]]
    data: dict[str, Any]

    @property
    def verdicts(self) -> pd.DataFrame:
        """Claims × kinds of features: "holds", "does not hold", "not shown" or "not tested"."""
        table = self.claims.pivot_table("verdict", "claim", "features", "first")
        claims = [claim.claim for claim in CLAIMS]
        return table.reindex(index=claims, columns=list(self.features)).fillna("not tested")

    def __repr__(self) -> str:
        return self.verdicts.to_string()


def check_claims(
    photos: Collection,
    features: Sequence[str] | Mapping[str, PatchExtractor] = ("sift", "auto"),
    *,
    protocol: str = "quick",
    n_splits: int | None = None,
    n_classes: int = 70,
    n_tags: int | None = None,
    max_patches: int | None = None,
    resume: PathLike | None = None,
    random_state: int = 0,
) -> ClaimStudy:
    """Test each comparative claim of both papers on these photos, with each kind of features.

    Args:
        photos: a labelled collection, or what `read_bags` returns.
        features: names such as "sift" and "dinov2", or your own extractors by name. Stored bags
            are their own features.
        protocol: "quick" for one split, or "paper" for the papers' own.
        n_splits: this many of the first paper's splits, under either protocol.
        n_classes: only this many of the commonest classes are used.
        n_tags: tags per photo for the second paper. None takes the usual number of labels.
        max_patches: the most patches of a photo that any method sees, in place of the protocol's.
        resume: a folder that keeps each finished part, as for `compare`.
        random_state: the seed of the splits, the samples and the methods.
    """
    for name, count in ("n_tags", n_tags), ("max_patches", max_patches):
        if count is not None:
            check_count(count, name)
    plan = Plan.of(photos, protocol, n_splits, n_classes, max_patches, random_state)
    train, classes = plan.voting.photos[plan.voting.splits[0][0]], plan.voting.photos.classes
    if 1 < len(classes) <= (n_tags := n_tags or usual_n_tags(train)):
        raise ValueError(f"n_tags={n_tags} would give every photo all {len(classes)} classes")
    folder = None if resume is None else Path(resume).expanduser()
    rows, methods, described = [], [], {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", EmptyClassWarning)  # Such a class counts, at chance.
        for name, extractor in _extractors(photos, features).items():
            trials = Trials(plan, extractor, folder, random_state)
            outcomes, described[name] = _run(name, trials, n_tags)
            rows += [{"features": name, **_tested(claim, outcomes)} for claim in CLAIMS]
            methods += [
                _figures(paper, trial).assign(features=name, paper=paper)
                for paper in (FIRST, SECOND)
                if isinstance(trial := outcomes[paper], Trial)
            ]
    notes = [*plan.notes, *dict.fromkeys(str(warning.message) for warning in caught)]
    return ClaimStudy(
        claims=pd.DataFrame([row for row in rows if "verdict" in row]),
        untested=pd.DataFrame(rows, columns=["paper", "claim", "features", "reason"]).dropna(),
        methods=pd.concat(methods).reset_index(),
        features=described,
        data=_data(photos, plan, protocol) | {"n_tags": n_tags, "notes": notes},
    )


def _extractors(
    photos: Collection, features: Sequence[str] | Mapping[str, PatchExtractor]
) -> Mapping[str, PatchExtractor | None]:
    if isinstance(photos, StoredBags):
        return {OWN_FEATURES: None}
    if not isinstance(features, Mapping):
        given = features.split(",") if isinstance(features, str) else features
        names = [features_name(name.strip(), {}, photos) for name in given]
        features = {name: configured_features(name, {}) for name in names}
    if not features:
        raise ValueError("features must name at least one kind")
    for extractor in features.values():
        extractor.fingerprint()  # Missing weights should not stop a run that is half done.
    return features


Outcomes = dict[str, Trial | UntestableError]


def _run(name: str, trials: Trials, n_tags: int) -> tuple[Outcomes, dict[str, Any]]:
    """Run all the methods on one kind of features, and describe those."""
    outcomes: Outcomes = {}
    described: dict[str, Any] = {"vectors": None, "relative": None, "differences": []}
    print(f"Testing the first paper's claims with {name} features", file=sys.stderr)
    matching, described["patches"] = trials.matching()
    outcomes[FIRST] = matching
    if _RELATIVE_C2I in matching.methods:
        described["relative"] = matching.gains(_RELATIVE_I2C, "map").loc[_RELATIVE_C2I].tolist()
    try:
        outcomes[DENSE] = trials.dense()
    except UntestableError as error:
        outcomes[DENSE] = error
    print(f"Testing the second paper's claims with {name} features", file=sys.stderr)
    try:
        voting, described["vectors"] = trials.voting(n_tags)
    except UntestableError as error:
        return outcomes | {SECOND: error}, described
    described["differences"] = significant_differences(voting.methods, voting.gains)
    return outcomes | {SECOND: voting}, described


def _tested(claim: Claim, outcomes: Outcomes) -> dict[str, Any]:
    """Return the claim with its verdict, or with the reason why it has none."""
    outcome = outcomes[DENSE if claim.rival == DENSE else claim.paper]
    try:
        if isinstance(outcome, UntestableError):
            raise outcome
        if claim.rival not in outcome.methods:
            raise UntestableError(NEEDS_TWO_CLASSES if claim.paper == FIRST else _NO_CONTEXT)
        return claim._asdict() | judged(claim, outcome)
    except UntestableError as error:
        return claim._asdict() | {"reason": str(error)}


def _figures(paper: str, trial: Trial) -> pd.DataFrame:
    """Return a row per method: its means, its gain over the paper's baseline, and its settings."""
    main, baseline = _COLUMNS[paper][0], MAIN if paper == FIRST else EUCLIDEAN
    table = pd.DataFrame({name: trial.values(name).mean() for name in _COLUMNS[paper]})
    table[f"{main}_sd"] = trial.values(main).std()
    table = table.join([trial.gains(baseline, main), chosen_settings(trial.result.runs)])
    return table.loc[trial.methods].rename_axis("method")


def _data(photos: Collection, plan: Plan, protocol: str) -> dict[str, Any]:
    used, splits = plan.voting.photos, plan.voting.splits
    train, test = splits[0]
    tested = np.unique(np.concatenate([part for _, part in splits]))
    graph = context_graph(used.labels[train], known=used.known[train])
    if isinstance(used, StoredBags):
        contents = digest(*used.bags, used.classes, used.labels, used.known, used.groups)
    else:
        contents = fingerprint(used)
    return {
        "name": photos.name,
        "paper_set": paper_set_of(photos),
        "fingerprint": contents,
        "protocol": protocol,
        "description": plan.voting.description,
        "splits": len(splits),
        "train": len(train),
        "matched": len(plan.matching.splits[0][0]),
        "test": len(test),
        "tested": len(tested),
        "tested_groups": round(effective_count(used.groups[tested])),
        "dense": list(map(len, plan.dense.splits[0])),
        "classes": used.classes,
        "labels_per_image": float(used.labels[np.r_[train, test]].sum(axis=1).mean()),
        "neighbours": float(graph.sum(axis=1).mean()),
        "chance": float(np.mean([random_map(used.labels[t], used.known[t]) for _, t in splits])),
    }
