from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.model_selection import GridSearchCV

from c2i.datasets import Vectors
from c2i.experiments import compare_metrics
from c2i.models import Annotator
from c2i_core.metric import ContextualMetric, DiscriminantMetric
from c2i_core.scoring import annotation_scores


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    Y = rng.random((120, 3)) < [0.2, 0.4, 0.5]
    return np.c_[1.5 * Y, np.zeros((120, 3))] + rng.normal(size=(120, 6)), Y


def eq23(distances, votes, decay):
    return softmax(-max(decay, 1e-30) * distances, axis=1) @ np.where(votes, 1 - 1e-5, 1e-5)


@pytest.mark.parametrize("n_neighbors", [None, 7])
def test_probabilities_follow_eqs_23_and_24(data, n_neighbors):
    X, Y = data
    model = Annotator(metric=ContextualMetric(), n_neighbors=n_neighbors).fit(X[:90] + 1e5, Y[:90])
    for i, scores in enumerate(model.predict_proba(X[90:] + 1e5).T):
        distances = cdist(X[90:], X[:90], "mahalanobis", VI=model.metrics_[i])
        distances[distances.argsort().argsort() >= (n_neighbors or 90)] = np.inf
        assert_allclose(scores, eq23(distances, Y[:90, i], model.decays_[i]))
        images, weights = model.voters(X[90] + 1e5, i)
        assert Y[images, i].all()
        assert (np.diff(distances[0, images]) > 0).all()
        assert weights.sum() == pytest.approx(scores[0], abs=1e-5)


def test_the_decay_maximises_the_balanced_likelihood_without_the_own_group(data):
    (X, Y), groups = data, np.arange(120) // 3
    distances = np.where(groups == groups[:, None], np.inf, cdist(X, X))
    decays = np.linspace(0.02, 20, 1000)
    for y, found in zip(
        Y.T, Annotator(n_neighbors=None).fit(X, Y, groups=groups).decays_, strict=True
    ):
        p = np.array([eq23(distances, y, decay) for decay in decays])
        likelihood = np.log(p[:, y]).mean(axis=1) + np.log(1 - p[:, ~y]).mean(axis=1)
        assert found == pytest.approx(decays[likelihood.argmax()], abs=0.03)


def test_copies_do_not_sharpen_the_decay(data):
    X, Y = data
    twice = Annotator(n_neighbors=None).fit(np.vstack([X, X]), np.vstack([Y, Y]))
    assert_allclose(twice.decays_, Annotator(n_neighbors=None).fit(X, Y).decays_, rtol=1e-2)


def test_an_unknown_label_neither_votes_nor_is_fitted(data):
    X, Y = data
    known = np.ones_like(Y)
    known[:40, 0] = known[:, 2] = False
    masked = Annotator().fit(X, Y, known=known).predict_proba(X[:9] + 0.1)
    assert_allclose(masked[:, 0], Annotator().fit(X[40:], Y[40:]).predict_proba(X[:9] + 0.1)[:, 0])
    assert (masked[:, 2] == 1e-5).all()


def test_any_metric_will_do(data):
    X, Y = data
    projected = Annotator().fit(X[:, :3], Y).predict_proba(X[:5, :3] + 1)
    masked = Annotator(metric=np.diag([1, 1, 1, 0, 0, 0])).fit(X, Y).predict_proba(X[:5] + 1)
    assert_allclose(masked, projected)
    with pytest.raises(ValueError, match="not positive semi-definite"):
        Annotator(metric=-np.eye(6)).fit(X, Y)
    with pytest.raises(ValueError, match=r"shape \(6, 6\) or \(3, 6, 6\)"):
        Annotator(metric="cosine").fit(X, Y)


def test_a_search_reaches_the_metrics_parameters(data):
    annotator = Annotator(metric=DiscriminantMetric(context_weight=0, shared_weight=0), n_tags=2)
    search = GridSearchCV(annotator, {"metric__own_weight": [0, 1]}, cv=3).fit(*data)
    assert search.best_params_ == {"metric__own_weight": 1}
    assert (search.predict(data[0]).sum(axis=1) == 2).all()


def test_intervals_match_a_plain_bootstrap_of_groups_and_are_paired(data):
    X, Y = data
    train = Vectors(X[:60], "abc", Y[:60], feature_names="uvwxyz")
    test = Vectors(
        X[60:, ::-1], "cBa", Y[60:, ::-1], groups=np.arange(60) // 2, feature_names="zyxwvu"
    )
    metrics = {"plain": None, "same": Annotator(), "other": DiscriminantMetric()}
    result = compare_metrics(train, test, metrics=metrics, n_tags=1)
    tags = {name: model.predict(X[60:]) for name, model in result.annotators.items()}
    assert result.summary.loc["other", "f1"] == annotation_scores(Y[60:], tags["other"]).f1
    assert_array_equal(result.gains("plain").loc["same"], 0)

    rng, gains = np.random.default_rng(1), []
    for _ in range(1000):
        rows = (2 * rng.integers(30, size=(30, 1)) + [0, 1]).ravel()
        other, plain = (
            annotation_scores(Y[60:][rows], tags[n][rows]).f1 for n in ("other", "plain")
        )
        gains.append(other - plain)
    expected = np.quantile(gains, [0.025, 0.975])
    assert_allclose(result.gains("plain").loc["other", ["low", "high"]], expected, atol=0.01)


@pytest.mark.parametrize(
    ("classes", "n_tags", "message"),
    [("abz", 1, r"not in train.*'z'"), ("abc", 3, "all 3 classes")],
)
def test_a_comparison_that_would_mislead_warns(data, classes, n_tags, message):
    train, test = (Vectors(data[0], names, data[1]) for names in ("abc", classes))
    with pytest.warns(UserWarning, match=message):
        compare_metrics(train, test, metrics={"plain": None}, n_tags=n_tags)


def test_images_are_ranked_as_in_exact_arithmetic_where_probabilities_saturate():
    rng = np.random.default_rng(0)
    Y = np.c_[np.arange(40) % 2 == 0]
    X = 8 * Y + rng.normal(size=(40, 6))
    model = Annotator().fit(X[:24], Y[:24])
    model.decays_[:] = 10
    assert len(np.unique(model.predict_proba(X[24:]))) == 2

    weights = [[Decimal(-10 * d).exp() for d in row] for row in cdist(X[24:], X[:24])]
    odds = [sum(np.array(w)[Y[:24, 0]]) / sum(np.array(w)[~Y[:24, 0]]) for w in weights]
    assert_allclose(model.decision_function(X[24:])[:, 0], [float(x.ln()) for x in odds])


def test_unanimous_votes_tie_and_rank_beyond_all_others(data):
    X, Y = data
    model = Annotator(n_neighbors=3).fit(X[:60], Y[:60])
    votes = Y[cdist(X[60:], X[:60]).argsort()[:, :3]].sum(axis=1)
    scores = model.decision_function(X[60:])
    assert (set(scores[votes == 0]), set(scores[votes == 3])) == ({-1e30}, {1e30})
    assert np.abs(scores[(votes > 0) & (votes < 3)]).max() < 100


def test_rounding_does_not_move_a_comparisons_map():
    rng, maps = np.random.default_rng(0), []
    Y = rng.random((48, 2)) < 0.5
    X = 6 * np.c_[Y, np.zeros((48, 4))] + rng.normal(size=(48, 6))
    for _ in range(5):
        moved = X * (1 + 1e-12 * rng.normal(size=X.shape))
        parts = (
            Vectors(moved[:24], "ab", Y[:24]),
            Vectors(moved[24:], "ab", Y[24:] ^ (X[24:, 2:4] > 1)),
        )
        maps.append(compare_metrics(*parts, metrics={"": None}, n_tags=1).summary["map"].item())
    assert np.ptp(maps) == 0
