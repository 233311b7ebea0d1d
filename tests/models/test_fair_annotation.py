"""CML's scale, the search for an annotator's settings, and kernel ridge regression."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge

from c2i.datasets import Vectors
from c2i.experiments import compare_metrics
from c2i.models import Annotator, KernelRidgeAnnotator, TunedAnnotator
from c2i_core.folds import inner_folds
from c2i_core.metric import ContextualMetric, DiscriminantMetric, distance_from_identity
from c2i_core.scoring import annotation_scores


@pytest.fixture(scope="module")
def data():
    """Three classes, each told by one faint dimension among loud ones."""
    rng = np.random.default_rng(0)
    labels = np.eye(3, dtype=bool)[rng.integers(3, size=240)]
    return np.hstack([rng.normal(labels, 0.2), 5 * rng.normal(size=(240, 5))]), labels


def test_the_scale_is_that_of_scaled_vectors_whatever_their_own(data):
    X, Y = data
    expected = ContextualMetric().fit(X * np.sqrt(0.2 / X.var(axis=0).mean()), Y).metrics_
    for factor in 1, 1e-3:
        assert_allclose(
            ContextualMetric(scale=0.2).fit(factor * X, Y).metrics_, expected, atol=1e-9
        )
    assert distance_from_identity(ContextualMetric().fit(1e-3 * X, Y).metrics_).max() < 0.001
    normalised = expected[0] / np.trace(expected[0]) * 8
    by_hand = np.linalg.norm(normalised - np.eye(8)) / np.linalg.norm(np.eye(8))
    assert distance_from_identity(expected)[0] == pytest.approx(by_hand)


def test_the_search_takes_the_scale_with_the_best_f1_on_the_folds(data):
    (X, Y), scales = data, [0.01, 1000, 1]

    def f1(scale, train, test):
        model = Annotator(metric=ContextualMetric(scale=scale), n_tags=1).fit(X[train], Y[train])
        return annotation_scores(Y[test], model.predict(X[test])).f1

    folds = inner_folds(Y, np.arange(len(Y)), 3, 0)
    best = max(scales, key=lambda scale: sum(f1(scale, *fold) for fold in folds))
    model = TunedAnnotator(metric=ContextualMetric(), grids={"scale": scales}, n_tags=1).fit(X, Y)
    assert model.best_params_ == {"scale": best} == {"scale": 1000}
    direct = Annotator(metric=ContextualMetric(scale=best)).fit(X, Y)
    assert_allclose(model.decision_function(X[:9] + 0.1), direct.decision_function(X[:9] + 0.1))
    assert model.measures_["from_identity"] > 0.5


def test_the_search_passes_over_a_scale_that_leaves_no_metric(data):
    metric = ContextualMetric(dissimilar_weight=5)
    model = TunedAnnotator(metric=metric, grids={"scale": [100, 0.01]}, n_tags=1).fit(*data)
    assert model.best_params_ == {"scale": 0.01}


def test_every_significant_difference_is_named_and_exported(data, tmp_path):
    train, test = (
        Vectors(data[0][part], ["a", "=b", "c"], data[1][part]) for part in np.s_[:120, 120:]
    )
    metrics = {
        "plain": None,
        "twin": None,
        "cml": ContextualMetric(scale=1e3),
        "ours": DiscriminantMetric(),
    }
    result = compare_metrics(train, test, metrics=metrics, n_tags=1, source="toy", features="raw")
    said = {sentence.partition("” beats")[0]: sentence for sentence in result.differences()}
    for measure, title in ("f1", "F1"), ("map", "MAP"), ("recall", "recall"):
        for name, baseline in permutations(metrics, 2):
            gain, low, _ = result.gains(baseline, measure).loc[name]
            assert gain == pytest.approx(
                result.summary[measure][name] - result.summary[measure][baseline]
            )
            assert (f"“{baseline}” by" in said.get(f"In {title}, “{name}", "")) == (low >= 0.0005)
        assert "“twin” by" in said[f"In {title}, “cml"]

    result.export(tmp_path)
    summary = pd.read_csv(tmp_path / "summary.csv", index_col="metric")
    tags = pd.read_csv(tmp_path / "tags.csv", index_col=[0, 1]).loc["cml"].to_numpy()
    labels = pd.read_csv(tmp_path / "labels.csv", index_col=0)
    assert annotation_scores(labels.to_numpy(), tags).f1 == pytest.approx(summary["f1"]["cml"])
    assert (list(labels), set(summary["source"])) == (["a", "'=b", "c"], {"toy"})
    assert "Data: toy. Features: raw." in (tmp_path / "summary.tex").read_text("utf-8")


def test_kernel_ridge_is_scikit_learns_on_each_classs_known_images(data):
    (X, Y), known = data, np.ones((240, 3), bool)
    known[::3, 1] = False
    model = KernelRidgeAnnotator(sharpness=2, ridge=0.3, rarity=0.5).fit(X, Y, known=known)
    gamma = 2 / ((X[:, None] - X) ** 2).sum(axis=-1).mean()
    for label, rows in enumerate(known.T):
        peer = KernelRidge(alpha=0.3, kernel="rbf", gamma=gamma).fit(X[rows], Y[rows, label])
        expected = peer.predict(X[:7] + 1) / np.sqrt(Y[rows, label].sum())
        assert_allclose(model.decision_function(X[:7] + 1)[:, label], expected, atol=1e-8)
