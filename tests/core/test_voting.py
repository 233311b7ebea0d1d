import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from c2i.models import Annotator
from c2i_core.metric import ContextualMetric, context_graph, contextual_metrics, vote


@given(seed=st.integers(0, 10**6), decay=st.floats(0, 5))
def test_the_vote_is_eqs_23_and_24(seed, decay):
    rng = np.random.default_rng(seed)
    distances, has_class = rng.random((3, 6)), rng.random((3, 6)) < 0.5
    weights = np.exp(-decay * distances)
    expected = (weights * np.where(has_class, 1 - 1e-5, 1e-5)).sum(axis=1) / weights.sum(axis=1)
    assert_allclose(vote(distances, has_class, decay), expected)
    assert_allclose(vote(distances + 1e4, has_class, decay), expected, rtol=1e-6)


def test_the_estimators_compute_the_plain_functions():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(60, 4)), rng.normal(size=(5, 4))
    Y = X[:, :3] + rng.normal(size=(60, 3)) > 0.5
    model = Annotator(metric=ContextualMetric(context_weight=0.7), n_neighbors=None).fit(X, Y)
    metrics = contextual_metrics(X, Y, context_graph(Y), context_weight=0.7)
    assert_allclose(model.metrics_, metrics)
    for label, metric in enumerate(metrics):
        distances = cdist(new, X, "mahalanobis", VI=metric)
        expected = vote(distances, Y[:, label], model.decays_[label])
        assert_allclose(model.predict_proba(new)[:, label], expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vote([[1, 2]], [True], 1), "shapes are"),
        (lambda: vote([[np.inf]], [True], 1), "finite distance"),
        (lambda: vote([[1]], [True], -1), "decay must be"),
        (
            lambda: contextual_metrics([[0], [1]], [[1], [1]], np.ones((2, 2))),
            "graph must be 1 × 1",
        ),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
