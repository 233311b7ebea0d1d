import re
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import inv, slogdet
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from c2i_core.metric import ITML, ContextualMetric, DiscriminantMetric, context_graph
from c2i_core.metric.itml import fit_pairs

seeds = st.integers(0, 10**6)


def problem(seed, n=14, d=3, m=4):
    rng = np.random.default_rng(seed)
    Y = rng.random((n, m)) < np.linspace(0.15, 0.6, m)
    Y[:2], Y[2] = True, False
    return rng.normal(size=(n, d)) + Y @ rng.normal(size=(m, d)), Y


def pair_sums(X, Y, similar, dissimilar):
    """Eq. 4 for each class, as the matrix whose product with M it takes the trace of."""
    sums = []
    for y in Y.T:
        kinds = (similar, list(permutations(X[y], 2))), (-dissimilar, list(product(X[y], X[~y])))
        sums.append(
            sum(w / len(pairs) / 2 * np.outer(a - b, a - b) for w, pairs in kinds for a, b in pairs)
        )
    return sums


def neighbours(Y, i, threshold):
    return [j for j in range(Y.shape[1]) if j != i and Y[Y[:, i], j].mean() >= threshold]


def eq17(M, X, Y, model):
    def log_det_divergence(A, B):
        return np.trace(A @ inv(B)) - slogdet(A @ inv(B))[1] - len(A)

    total = 0
    for i, S in enumerate(pair_sums(X, Y, model.similar_weight, model.dissimilar_weight)):
        total += log_det_divergence(M[i], np.eye(len(S))) + np.trace(S @ M[i])
        for j in neighbours(Y, i, model.threshold):
            gap = X[Y[:, i]].mean(axis=0) - X[Y[:, j]].mean(axis=0)
            total += model.context_weight / 2 * (log_det_divergence(M[i], M[j]) + gap @ M[i] @ gap)
    return total


def test_the_graph_is_directed_inclusive_and_ignores_unknown_labels():
    Y = np.zeros((20, 3), bool)
    Y[:, 0], Y[:2, 1] = True, True
    assert np.argwhere(context_graph(Y)).tolist() == [[0, 1], [1, 0]]
    assert np.argwhere(context_graph(Y, threshold=0)).tolist() == [[0, 1], [1, 0]]
    assert np.argwhere(context_graph(Y, threshold=0.2)).tolist() == [[1, 0]]
    known = np.ones_like(Y)
    known[10:, 1] = False
    assert context_graph(Y, threshold=0.2, known=known)[0, 1]


@given(seeds, st.sampled_from([0, 0.1, 3]), st.sampled_from([0, 0.02]))
def test_the_closed_form_solves_eq19_on_the_literal_pair_sums(seed, context, dissimilar):
    X, Y = problem(seed)
    model = ContextualMetric(
        context_weight=context, threshold=0.5, similar_weight=2, dissimilar_weight=dissimilar
    ).fit(X + 1e4, Y)
    M = model.metrics_
    for i, S in enumerate(pair_sums(X, Y, 2, dissimilar)):
        left, right = inv(M[i]), S + np.eye(3)
        for j in neighbours(Y, i, 0.5):
            gap = X[Y[:, i]].mean(axis=0) - X[Y[:, j]].mean(axis=0)
            left += context / 2 * (inv(M[i]) - inv(M[j]))
            right += context / 2 * np.outer(gap, gap)
        assert_allclose(left, right, atol=1e-8)
    assert model.history_ == pytest.approx([eq17(M, X, Y, model)])


@pytest.mark.parametrize(("seed", "context"), [(0, 0.1), (1, 1), (2, 5)])
def test_only_the_alternating_solver_zeroes_the_gradient_of_eq17(seed, context):
    X, Y = problem(seed)
    options = {"context_weight": context, "threshold": 0.5, "dissimilar_weight": 0.02}
    closed = ContextualMetric(**options).fit(X, Y)
    exact = ContextualMetric(solver="alternating", tol=1e-9, **options).fit(X, Y)
    steps = np.random.default_rng(seed).normal(size=(5, 4, 3, 3)) * 1e-6

    def steepest(M):
        steps_both_ways = ((M + s, M - s) for s in steps + steps.swapaxes(2, 3))
        return max(abs(eq17(a, X, Y, exact) - eq17(b, X, Y, exact)) for a, b in steps_both_ways)

    assert steepest(exact.metrics_) < 1e-4 * steepest(closed.metrics_)
    assert (np.diff(exact.history_) < 1e-12).all()
    assert exact.history_[-1] == pytest.approx(eq17(exact.metrics_, X, Y, exact))


@pytest.mark.parametrize("solver", ["closed-form", "alternating"])
def test_too_much_repulsion_names_the_class_and_the_true_limit(solver):
    X, Y = problem(0)
    X[Y[:, 2], 0] += 30
    Y = pd.DataFrame(Y, columns=["a", "b", "far", "d"])
    model = ContextualMetric(dissimilar_weight=5, solver=solver, context_weight=1e-4)
    with pytest.raises(ValueError, match="class 'far' without a positive definite") as caught:
        model.fit(X, Y)
    limit = float(re.search(r"below (\S+) ", str(caught.value))[1])
    metrics = model.set_params(dissimilar_weight=0.999 * limit).fit(X, Y).metrics_
    assert np.linalg.eigvalsh(metrics).min() > 0
    with pytest.raises(ValueError, match="positive definite"):
        model.set_params(dissimilar_weight=1.001 * limit).fit(X, Y)


every_learner = pytest.mark.parametrize(
    "learner",
    [ContextualMetric(dissimilar_weight=0.01), DiscriminantMetric(), ITML()],
    ids=repr,
)


@every_learner
def test_empty_single_and_universal_classes_get_a_metric(learner):
    X, Y = problem(0)
    Y[:, 0], Y[:, 1], Y[:, 2] = False, np.arange(14) == 3, True
    X[:, 0], X[5] = 7, X[3]
    assert np.linalg.eigvalsh(learner.fit(X, Y).metrics_).min() > 0
    assert_allclose(learner.fit(np.ones_like(X), Y).metrics_, [np.eye(3)] * 4, atol=1e-6)


@every_learner
def test_an_unknown_label_is_no_negative(learner):
    X, Y = problem(0)
    known = np.ones_like(Y)
    known[np.flatnonzero(~Y[:, 0])[:5], 0] = False
    assert not np.allclose(
        learner.fit(X, Y).metrics_[0], learner.fit(X, Y, known=known).metrics_[0]
    )


def test_discriminants_are_those_of_ridge_regression_at_any_scale():
    X, Y = problem(0, n=50)
    model = DiscriminantMetric(ridge=0.2, own_weight=1, context_weight=0, shared_weight=0).fit(X, Y)
    slopes = Ridge(0.2 * len(X) * X.var(axis=0).mean()).fit(X, Y).coef_
    for M, slope in zip(model.metrics_, slopes, strict=True):
        direction = slope * np.sqrt(X.var(axis=0).sum() / (X @ slope).var())
        assert_allclose(M, np.eye(3) + np.outer(direction, direction))
    assert_allclose(model.metrics_, model.fit(X * 1000 + 5, Y).metrics_)


def test_a_class_stretches_only_its_neighbours_directions():
    X, Y = problem(3, n=50)
    model = DiscriminantMetric(
        own_weight=0, context_weight=0.2, shared_weight=0, threshold=0.5
    ).fit(X, Y)
    assert_array_equal(model.graph_.any(axis=1), np.abs(model.metrics_ - np.eye(3)).any((1, 2)))
    for i, M in enumerate(model.metrics_):
        shares = {j: Y[Y[:, i], j].mean() for j in neighbours(Y, i, 0.5)}
        parts = [
            p / sum(shares.values()) * np.outer(*model.directions_[[j, j]])
            for j, p in shares.items()
        ]
        assert_allclose(M, np.eye(3) + model.context_weight * sum(parts))


def bregman_projections(similar, dissimilar, upper, lower, slack):
    """Cyclic projections of (M, ξ), with Bregman's correction for inequalities."""
    M, pairs = np.eye(similar.shape[1]), np.vstack([similar, dissimilar])
    signs = np.r_[np.ones(len(similar)), -np.ones(len(dissimilar))]
    bounds, duals = np.where(signs > 0, upper, lower), np.zeros(len(pairs))
    for i in np.tile(np.arange(len(pairs)), 400):
        p = pairs[i] @ M @ pairs[i]
        step = signs[i] * min(duals[i], signs[i] * slack / (1 + slack) * (1 / p - 1 / bounds[i]))
        M = M + step / (1 - step * p) * np.outer(M @ pairs[i], M @ pairs[i])
        bounds[i] = slack * bounds[i] / (slack + step * bounds[i])
        duals[i] -= signs[i] * step
    return M


@pytest.mark.parametrize("slack", [0.01, 1, 5])
def test_itml_reaches_the_optimum_of_bregman_projections(slack):
    similar, dissimilar = np.random.default_rng(0).normal(size=(2, 12, 4)) * [1, 2, 0.5, 1]
    arguments = similar, dissimilar, 2.0, 9.0, slack
    assert_allclose(fit_pairs(*arguments), bregman_projections(*arguments), atol=2e-3)


@pytest.mark.parametrize("n", [1, 2, 5, 6])
def test_itml_lists_every_pair_once_when_there_are_few(n, monkeypatch):
    inside, outside = 2.0 ** np.arange(n)[:, None], np.array([[1000.0], [3000.0]])
    given = []
    monkeypatch.setattr("c2i_core.metric.itml.fit_pairs", lambda *own: given.append(own) or [[1.0]])
    ITML().fit(np.vstack([inside, outside]), np.arange(n + 2)[:, None] < n)
    ((similar, dissimilar, *_),) = given
    assert sorted(abs(similar.ravel())) == sorted(d for d in (inside - inside.T).ravel() if d > 0)
    assert sorted(dissimilar.ravel()) == sorted((inside - outside.T).ravel())
