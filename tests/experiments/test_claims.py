"""The verdicts, against figures that are computed here by other means."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.metrics import precision_recall_fscore_support

from c2i import Collection, compare
from c2i.datasets import StoredBags
from c2i.experiments import check_claims, comparison
from c2i.experiments.annotation import usual_n_tags
from c2i.experiments.claims import plan
from c2i.experiments.claims.statements import CLAIMS, FIRST, SECOND, Claim
from c2i.experiments.claims.verdicts import MEASURES, Trial, UntestableError, in_figures, judged
from c2i.experiments.splits import halves, thinned
from c2i.models import C2I, I2C
from c2i_core.folds import stratified_folds
from c2i_core.scoring import mean_average_precision

PAPERS = Path(__file__).parents[3] / "shared" / "papers"


def planted_bags(n_images=60, n_classes=3, share=0.4):
    """A bag of a class holds one patch near its prototype, among noise of varying spread."""
    rng = np.random.default_rng(0)
    labels, prototypes = (
        rng.random((n_images, n_classes)) < share,
        4 * rng.normal(size=(n_classes, 5)),
    )
    noise = (rng.normal(size=(8, 5)) * rng.uniform(1, 3) for _ in labels)
    bags = [
        np.vstack([own, rng.normal(prototypes[row], 0.2)])
        for own, row in zip(noise, labels, strict=True)
    ]
    return StoredBags(bags, [f"class {i}" for i in range(n_classes)], labels, name="planted")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    parts = tmp_path_factory.mktemp("parts")
    return check_claims(planted_bags(), resume=parts), parts


def test_each_claim_is_written_once():
    assert len({claim.claim for claim in CLAIMS}) == len(CLAIMS)
    assert len({(claim.method, claim.rival, claim.measure) for claim in CLAIMS}) == len(CLAIMS)
    assert {claim.measure for claim in CLAIMS} == set(MEASURES)


@pytest.mark.skipif(not PAPERS.is_dir(), reason="the papers' text is not beside the project")
def test_the_words_are_the_papers():
    files = {FIRST: "class-to-image-distance.txt", SECOND: "contextual-metrics.txt"}
    for claim in CLAIMS:
        text = " ".join((PAPERS / files[claim.paper]).read_text("utf-8").split())
        assert re.search(".{0,300}".join(map(re.escape, claim.words.split(" … "))), text), (
            claim.words
        )


def test_every_claim_has_a_verdict_that_follows_from_its_figures_or_a_reason(study):
    claims, untested = study[0].claims, study[0].untested
    assert sorted([*claims["claim"], *untested["claim"]]) == sorted(own.claim for own in CLAIMS)
    assert "no grid" in " ".join(untested["reason"])
    for row in claims.dropna(subset="low").itertuples():
        expected = "holds" if row.low > 0 else "does not hold" if row.high < 0 else "not shown"
        assert row.verdict == expected
        assert row.difference == pytest.approx(row.method_value - row.rival_value, abs=5.1e-4)
    assert claims["low"].isna().equals(claims["ratio"].notna())
    assert study[0].verdicts["own"]["LC2I-L1 is more accurate than plain I2C"] == "holds"


def test_a_difference_is_that_of_the_two_methods_fitted_by_hand(study):
    photos = planted_bags()
    train, test = (photos[part] for part in halves(photos, 0))
    ours, theirs = (
        m.fit(train.bags, train.labels).score(test.bags, test.labels) for m in (C2I(), I2C())
    )
    row = study[0].claims.iloc[0]
    assert (row["method_value"], row["rival_value"]) == pytest.approx((ours, theirs), abs=1e-6)


def test_a_run_goes_on_from_its_parts(study, monkeypatch):
    def counted_run(*arguments, run=comparison.run, **options):
        runs.append(arguments[0])
        return run(*arguments, **options)

    runs, (first, parts) = [], study
    monkeypatch.setattr(comparison, "run", counted_run)
    min(parts.iterdir()).unlink()
    again = check_claims(planted_bags(), resume=parts)
    assert len(runs) == 1
    columns = ["difference", "low", "high"]
    pd.testing.assert_frame_equal(first.claims[columns], again.claims[columns], atol=0.002)


def test_no_test_label_has_a_say_in_any_setting(study):
    photos = planted_bags()
    _, test = halves(photos, 0)
    photos.split = np.where(np.isin(np.arange(len(photos)), test), "test", "train")
    photos.labels[test] = ~photos.labels[test]
    settings = check_claims(photos).methods["setting"]
    assert settings.fillna("").tolist() == study[0].methods["setting"].fillna("").tolist()


def test_what_one_class_cannot_test_is_listed():
    study = check_claims(planted_bags(30, 1))
    assert set(study.claims["paper"]) == {FIRST}
    assert (study.untested["paper"] == SECOND).sum() == sum(c.paper == SECOND for c in CLAIMS)


def test_single_labels_have_no_context():
    photos = planted_bags(48, 2)
    photos.labels[:, 1] = ~photos.labels[:, 0]
    reasons = check_claims(photos).untested.set_index("claim")["reason"]
    assert "No class occurs with another" in reasons["Context makes CML tag better"]


class Lookup(BaseEstimator):
    """Its scores for an image are those in that row of its table."""

    def __init__(self, table):
        self.table = table

    def fit(self, rows, labels):
        return self

    def decision_function(self, rows):
        return self.table[rows]


def trial_of(n_splits):
    rng = np.random.default_rng(0)
    labels = rng.random((240, 4)) < 0.35
    tables = {
        n: labels + s * rng.normal(size=labels.shape) for n, s in [("good", 0.4), ("bad", 1.5)]
    }
    splits = stratified_folds(labels, max(2, n_splits))[:n_splits]
    methods = {name: Lookup(table) for name, table in (tables | {"twin": tables["good"]}).items()}
    photos = Collection(map(str, range(240)), "abcd", labels)
    single = set(photos[labels.sum(axis=1) == 1].paths)
    return Trial(photos, compare(methods, np.arange(240), labels, cv=splits), 2, single), tables


def claim_that(method, rival, measure):
    return Claim(FIRST, "", method, rival, measure, "", "", "")


@pytest.mark.parametrize("n_splits", [1, 5])
@pytest.mark.parametrize("measure", ["map", "single_label_map", "f1", "precision", "recall"])
def test_all_three_verdicts_can_come_out(n_splits, measure):
    trial, _ = trial_of(n_splits)
    pairs = ("good", "bad"), ("bad", "good"), ("good", "twin")
    found = [judged(claim_that(*pair, measure), trial)["verdict"] for pair in pairs]
    assert found == ["holds", "does not hold", "not shown"]


def test_the_measures_and_the_interval_over_splits_are_those_computed_by_hand():
    (trial, tables), f1s, singles = trial_of(5), [], []
    labels = trial.photos.labels
    for _, test in trial.result.splits:
        scores, single = [], test[labels[test].sum(axis=1) == 1]
        for table in tables.values():
            tags = table[test] >= np.sort(table[test], axis=1)[:, [-2]]
            p, r, *_ = precision_recall_fscore_support(labels[test], tags, average="macro")
            scores.append(2 * p * r / (p + r))
        f1s.append(scores[0] - scores[1])
        singles.append(mean_average_precision(labels[single], tables["bad"][single]))
    half = stats.t.ppf(0.975, 4) * np.std(f1s, ddof=1) * np.sqrt(1 / 5 + 1 / 4)
    found = judged(claim_that("good", "bad", "f1"), trial)
    expected = np.mean(f1s) + np.array([0, -half, half])
    assert [found[key] for key in ("difference", "low", "high")] == pytest.approx(
        expected, abs=0.001
    )
    assert trial.values("single_label_map")["bad"].tolist() == pytest.approx(singles)


@pytest.mark.parametrize(
    ("ours", "verdict", "words"),
    [
        ([1, 1], "holds", "4.0× smaller"),
        ([0.2, 3], "not shown", "2.5× smaller"),
        ([40, 120], "does not hold", "20× larger"),
    ],
)
def test_a_cost_must_be_clearly_lower_in_every_split(ours, verdict, words):
    trial, _ = trial_of(2)
    trial.result.runs["megabytes"] = [*ours, 4, 4, 0, 0]
    found = judged(claim_that("good", "bad", "megabytes"), trial)
    assert (found["verdict"], found["low"], found["high"]) == (verdict, None, None)
    assert in_figures(pd.Series(found | {"measure": "megabytes"})) == words
    with pytest.raises(UntestableError):
        judged(claim_that("twin", "bad", "megabytes"), trial)


@pytest.mark.parametrize("measure", ["map", "f1", "precision"])
def test_one_photo_decides_no_verdict(measure):
    labels = np.eye(3, dtype=bool)[np.arange(48) % 3]
    photos, split = Collection(map(str, range(48)), "abc", labels), (np.r_[:24], np.r_[24:48])
    slipped = 1.0 * labels
    slipped[30] = 0, 2, 0
    methods = {"right": Lookup(1.0 * labels), "slipped": Lookup(slipped)}
    trial = Trial(photos, compare(methods, np.arange(48), labels, cv=[split]), 1)
    for pair in ("right", "slipped"), ("slipped", "right"):
        found = judged(claim_that(*pair, measure), trial)
        assert (abs(found["difference"]) > 0.01, found["verdict"]) == (True, "not shown")


@pytest.mark.parametrize("n_groups", [1, 2, 4, 100])
def test_noise_gets_few_verdicts_however_few_the_test_groups(n_groups):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(8):
        labels, groups = rng.random((200, 3)) < 0.4, np.arange(200) * n_groups // 100
        methods = {str(i): Lookup(rng.random((200, 3))) for i in range(10)}
        result = compare(
            methods, np.arange(200), labels, cv=[(np.r_[:100], np.r_[100:200])], groups=groups
        )
        trial = Trial(Collection(map(str, range(200)), "abc", labels, groups=groups), result)
        verdicts += [
            judged(claim_that(str(i), str(i + 5), "map"), trial)["verdict"] for i in range(5)
        ]
    assert verdicts.count("not shown") >= 35


def test_the_plan_says_when_it_ignores_a_split_and_counts_labels_in_all_classes():
    photos = planted_bags()
    photos.split = np.array(["train", "test"] * 30)
    quick, paper = (plan.Plan.of(photos, name, None, 2, None, 0) for name in ("quick", "paper"))
    assert [plan.IGNORED_SPLIT in own.notes for own in (quick, paper)] == [False, True]
    assert quick.single == set(photos[photos.labels.sum(axis=1) == 1].paths)


def test_a_large_set_is_thinned_within_one_split_and_says_so(monkeypatch):
    monkeypatch.setitem(plan._LIMITS, "quick", plan._Limits(40, 5))
    photos = planted_bags(200)
    photos.groups = np.arange(200) // 4
    made = plan.Plan.of(photos, "quick", None, 2, None, 0)
    (voters, tested), (matched, same) = (
        [set(own.photos[part].paths) for part in own.splits[0]]
        for own in (made.voting, made.matching)
    )
    assert (tested == same, matched < voters, 32 <= len(matched) <= 40) == (True, True, True)
    assert not {int(p.name) // 4 for p in voters} & {int(p.name) // 4 for p in tested}
    assert f"learn from {len(matched)} of the {len(voters)} training" in " ".join(made.notes)
    assert "2 commonest of 3 classes" in made.notes[0]


@pytest.mark.parametrize("count", [101, 350, 5000])
def test_thinning_takes_nearly_as_many_as_allowed_in_proportion(count):
    labels = np.c_[np.arange(count) % 5 == 0]
    rows = thinned(labels, 100, 0)
    assert 85 <= len(set(rows)) == len(rows) <= 100
    assert labels[rows].mean() == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(("n_second", "expected"), [(3, 1), (49, 1), (50, 2)])
def test_the_number_of_tags_is_the_nearest(n_second, expected):
    labels = np.c_[np.ones(100), np.arange(100) < n_second, np.zeros((100, 2))]
    assert usual_n_tags(Collection(map(str, range(100)), "abcd", labels)) == expected
