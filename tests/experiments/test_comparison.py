"""`compare`'s intervals, costs, resuming and export."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.metrics import average_precision_score
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from c2i import compare
from c2i.experiments.intervals import resampled_maps
from c2i.experiments.table_text import with_spread
from c2i.features import DenseSIFT
from c2i.models import C2I, I2C, LC2IL1, LocalNBNN
from c2i.runtime.context import uncached
from c2i_core.scoring import mean_average_precision


class Column(BaseEstimator):
    """Scores one class by one column, and counts the fits of all its copies."""

    fits, fails_at = 0, None

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        if Column.fits == Column.fails_at:
            raise KeyboardInterrupt
        Column.fits += 1
        self.fitted_ = True

    def decision_function(self, X):
        return X[:, [self.column]]


COLUMNS = {"first": Column(0), "second": Column(1)}


@pytest.fixture
def noisy(monkeypatch):
    monkeypatch.setattr(Column, "fits", 0)
    rng = np.random.default_rng(0)
    labels = rng.random((300, 1)) < 0.4
    return rng.normal(labels * [1.5, 0.5]), labels


def test_the_interval_across_splits_is_a_widened_paired_t_interval(noisy):
    result = compare(COLUMNS, *noisy, cv=5)
    maps = result.runs["map"]
    plain = stats.ttest_rel(maps["second"], maps["first"]).confidence_interval()
    gain, low, high = result.gains("first").loc["second"]
    assert gain == pytest.approx(np.mean(plain)) == (low + high) / 2
    assert high - low == pytest.approx(np.ptp(plain) * np.sqrt(1 + 5 / 4), rel=1e-3)
    with pytest.raises(ValueError, match="not among the methods"):
        result.gains("third")


def test_the_interval_of_one_split_is_a_bootstrap_of_its_groups(noisy):
    X, labels = noisy
    y, cv = labels[100:, 0], [(range(100), range(100, 300))]
    expected = stats.bootstrap(
        (y, *X[100:].T),
        lambda y, a, b: average_precision_score(y, b) - average_precision_score(y, a),
        paired=True,
        method="percentile",
        n_resamples=300,
        rng=0,
    ).confidence_interval
    once = compare(COLUMNS, X, labels, cv=cv).gains("first")
    assert_allclose(once.loc["second", ["low", "high"]], expected, atol=0.04)
    copies = np.r_[:100, np.repeat(np.r_[100:300], 4)]
    repeated = compare(
        COLUMNS, X[copies], labels[copies], cv=[(range(100), range(100, 900))], groups=copies
    )
    assert_allclose(repeated.gains("first"), once)


class Block(Column):
    """Scores 200 classes by as many columns."""

    def decision_function(self, X):
        return X[:, self.column : self.column + 200]


def test_a_gain_lies_inside_its_interval_when_classes_are_rare():
    rng = np.random.default_rng(0)
    labels = rng.random((200, 200)) < 0.02
    X = np.hstack([labels, labels + 0.4 * rng.normal(size=labels.shape)])
    methods = {"perfect": Block(0), "weak": Block(200)}
    gains = compare(methods, X, labels, cv=[(range(100), range(100, 200))]).gains("perfect")
    gain, low, high = gains.loc["weak"]
    assert low < gain < high
    assert gain == pytest.approx((low + high) / 2, abs=0.01)


def test_a_stopped_run_resumes_and_any_change_runs_anew(noisy, tmp_path, monkeypatch):
    X, labels = noisy
    monkeypatch.setattr(Column, "fails_at", 4)
    with pytest.raises(KeyboardInterrupt):
        compare(COLUMNS, X, labels, cv=3, resume=tmp_path)
    monkeypatch.setattr(Column, "fails_at", None)

    def fits(methods=COLUMNS, X=X, labels=labels, **options):
        before = Column.fits
        compare(methods, X, labels, cv=3, resume=tmp_path, **options)
        return Column.fits - before

    assert [fits(), fits()] == [2, 0]
    next(tmp_path.iterdir()).write_bytes(b"damaged")
    assert fits() == 1
    assert fits({"first": Column(-1)}) == 3
    assert [fits(X=X + 1), fits(labels=~labels), fits(random_state=1)] == [6, 6, 6]
    resumed = compare(COLUMNS, X, labels, cv=3, resume=tmp_path)
    assert resumed.scores.equals(compare(COLUMNS, X, labels, cv=3).scores)
    improvised = {"lambda": make_pipeline(FunctionTransformer(lambda x: x), Column())}
    assert [fits(improvised), fits(improvised)] == [3, 3]


@pytest.mark.parametrize("container", [list, pd.Series, np.array])
def test_an_edited_photo_is_not_resumed(make_photos, tmp_path, container):
    paths = sorted(make_photos(*(f"{i}.png" for i in range(5))).iterdir())
    methods, labels = {"C2I": make_pipeline(DenseSIFT(), C2I())}, [[1], [0], [1], [0]]

    def scores():
        return compare(
            methods, container(paths[:4]), labels, cv=2, resume=tmp_path / "parts"
        ).scores

    before = scores()
    paths[4].replace(paths[0])
    assert not scores().equals(before)


@pytest.mark.parametrize("model", [C2I(), I2C(), LocalNBNN(n_neighbors=3)], ids=repr)
def test_uncached_matching_gives_the_same_scores_and_leaves_no_file(planted, empty_cache, model):
    bags, labels = planted
    model.fit(bags[:16], labels[:16])
    with uncached():
        scores = model.decision_function(bags[16:])
    assert not empty_cache.exists()
    assert_allclose(scores, model.decision_function(bags[16:]), rtol=1e-4, atol=1e-4)


def test_memory_is_that_of_the_kept_descriptors(planted):
    bags, labels = planted
    wide = [np.tile(bag, 400) for bag in bags]
    cv = [(range(16), range(16, 24))]
    runs = compare({"C2I": C2I(), "L1": LC2IL1()}, wide, labels, cv=cv, costs=True).runs
    kept = LC2IL1().fit(wide[:16], labels[:16]).n_kept_.sum()
    assert_allclose(runs["megabytes"], [sum(map(len, bags[:16])) * 0.016, kept * 0.016], rtol=0.05)
    assert runs["setting"].str.partition("=")[0].tolist() == ["", "relative_C"]


def test_an_estimator_with_a_list_of_probabilities_is_understood(noisy):
    X, labels = noisy
    labels = np.c_[labels, ~labels, np.arange(300) > 290]
    result = compare(
        {"kNN": KNeighborsClassifier(3)}, X, labels, cv=[(range(200), range(200, 300))]
    )
    nearest = np.argsort(((X[200:, None] - X[:200]) ** 2).sum(axis=2))[:, :3]
    assert_allclose(result.scores, labels[nearest].mean(axis=1))


def test_the_exported_files_alone_give_the_summary_back(planted, tmp_path):
    bags, labels = planted
    known = np.random.default_rng(0).random(labels.shape) < 0.9
    result = compare(
        {"I2C": I2C(), "C2I": C2I()}, bags, labels, cv=2, known=known, classes=list("abc")
    )
    result.export(tmp_path, baseline="C2I", image_names=[f"{i}.jpg" for i in range(24)])
    scores, truths, splits, summary = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("scores", "labels", "splits", "summary")
    )
    maps = []
    for (_, number), part in scores.groupby(["method", "split"], sort=False):
        truth = truths.loc[part["image"], list("abc")]
        maps.append(mean_average_precision(truth == 1, part[list("abc")], known=truth.notna()))
        assert_array_equal(
            splits.query(f"split == {number} and part == 'test'")["image"], part["image"]
        )
    assert_allclose(summary["map"], np.reshape(maps, (2, 2)).mean(axis=1))
    assert summary["gain"][0] == pytest.approx(-summary["map"].diff()[1])
    assert json.loads((tmp_path / "export.json").read_text("utf-8"))["format"] == 1


def test_exported_names_stay_text(noisy, tmp_path):
    result = compare(
        {"=a_b": Column(0), r"[50%] \input": Column(1), "λ": Column()}, *noisy, cv=2, classes=["@x"]
    )
    result.export(tmp_path, image_names=["-1+1"] * 300)
    for file in tmp_path.glob("*.csv"):
        cells = {cell for row in csv.reader(file.read_text("utf-8").splitlines()) for cell in row}
        assert not cells & {"=a_b", "@x", "-1+1"}
    assert "'-1+1" in (tmp_path / "images.csv").read_text("utf-8")
    latex = (tmp_path / "summary.tex").read_text("ascii")
    assert "\n=a\\_b & " in latex
    assert "\n{[}50\\%{]} \\textbackslash{}input & " in latex


def test_leave_one_out_is_refused_since_it_ranks_nothing(noisy):
    with pytest.raises(ValueError, match="nothing is ranked"):
        compare(COLUMNS, *noisy, cv=LeaveOneOut().split(noisy[0]))


def test_a_spread_has_the_digits_of_its_mean():
    index = pd.MultiIndex.from_product([list("abc"), [0, 1]], names=["method", "split"])
    runs = pd.Series([0.00198, 0.00202, 1230, 1238, np.nan, np.nan], index)
    assert with_spread(runs, "sig").tolist() == ["0.00200 ± 0.00003", "1230 ± 6", ""]


def test_resampled_maps_are_those_of_the_repeated_images():
    rng = np.random.default_rng(1)
    labels, known = rng.random((2, 12, 3)) < [[[0.3]], [[0.9]]]
    labels, scores = labels & known, rng.integers(0, 5, (12, 3)).astype(float)
    repeats = np.random.default_rng(0).multinomial(12, np.full(12, 1 / 12), 500)
    drawn = (np.repeat(np.arange(12), row) for row in repeats)
    expected = [
        mean_average_precision(labels[i], scores[i], known=known[i])
        for i in drawn
        if labels[i].any()
    ]
    found = resampled_maps({"a": scores}, labels, known, np.arange(12))["a"]
    np.testing.assert_allclose(found, expected)
