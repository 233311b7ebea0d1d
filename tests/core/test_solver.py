import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from sklearn.exceptions import ConvergenceWarning

from c2i_core.solver import critical_C, solve
from c2i_core.solver.hinge import SmoothHinge

seeds = st.integers(0, 10**6)


def random_problem(seed, most_images=25, most_columns=250):
    """Plain, tied, low-rank or repeated columns, at any scale, with one that is of some use."""
    rng = np.random.default_rng(seed)
    n, m = rng.integers(3, most_images), rng.integers(1, most_columns)
    relevant = np.r_[True, False, rng.random(n - 2) < 0.4]
    distances = [
        rng.random((n, m)),
        rng.integers(0, 3, (n, m)).astype(float),
        rng.random((n, 2)) @ rng.normal(size=(2, m)),
        np.repeat(rng.random((n, m // 3 + 1)), 3, axis=1) + 100,
    ][seed % 4]
    distances[:, 0] = 0.1 * ~relevant * rng.random(n)
    return distances * 10 ** rng.uniform(-2, 4), relevant


def triplets(distances, relevant):
    return (distances[~relevant] - distances[relevant, None]).reshape(-1, distances.shape[1])


def eq5(weights, X, C, l1=1.0, l2=0.0):
    return (
        l1 * weights.sum() + l2 / 2 * weights @ weights + C * np.maximum(0, 1 - X @ weights).sum()
    )


def highs(X, C):
    scale = np.abs(X).max()  # HiGHS's tolerances are absolute.
    cost = np.r_[np.ones(X.shape[1]), np.full(len(X), C * scale)]
    return linprog(cost, -np.hstack([X / scale, np.eye(len(X))]), -np.ones(len(X))).fun / scale


@given(seeds, st.sampled_from([1.5, 10, 100, 1e4]), st.sampled_from([1e-1, 1e-3, 1e-6]))
def test_exact_solver_brackets_the_optimum_of_highs(seed, relative_C, tol):
    distances, relevant = random_problem(seed)
    C, X = relative_C * critical_C(distances, relevant), triplets(distances, relevant)
    solution, optimum = solve(distances, relevant, C=C, tol=tol), highs(X, C)
    assert solution.gap <= tol
    assert solution.weights.min() >= 0
    assert solution.objective == pytest.approx(eq5(solution.weights, X, C), rel=1e-8)
    assert solution.objective * (1 - solution.gap) <= optimum * (1 + 1e-7)
    assert solution.objective >= optimum * (1 - 1e-7)


@given(seeds, st.sampled_from([0.0, 1.0]), st.sampled_from([0.05, 5.0]))
def test_l2_term_agrees_with_the_explicit_dual(seed, l1, l2):
    distances, relevant = random_problem(seed, most_images=12)
    X = triplets(distances / np.ptp(distances, axis=0).max(), relevant)

    def minus_dual(alpha):
        weights = np.maximum(alpha @ X - l1, 0) / l2
        return l2 / 2 * weights @ weights - alpha.sum(), X @ weights - 1

    options = {"ftol": 1e-15, "gtol": 1e-10}
    dual = minimize(
        minus_dual, np.zeros(len(X)), jac=True, bounds=[(0, 2)] * len(X), options=options
    )
    scaled = distances / np.ptp(distances, axis=0).max()
    solution = solve(scaled, relevant, C=2, l1=l1, l2=l2, tol=1e-6)
    assert solution.objective == pytest.approx(eq5(solution.weights, X, 2, l1, l2), rel=1e-8)
    assert solution.objective == pytest.approx(-dual.fun, rel=1e-4)


@given(seeds, st.sampled_from([2.0**-6, 1.0, 8.0]))
def test_sorted_sums_equal_sums_over_pairs(seed, width):
    distances, relevant = random_problem(seed, most_columns=6)
    distances = (distances - distances.mean(axis=0)) / distances.std()
    X, weights = (
        triplets(distances, relevant),
        np.random.default_rng(seed).random(distances.shape[1]),
    )
    slopes = np.clip((1 - X @ weights) / width, 0, 1)
    ramp = X[(slopes > 0) & (slopes < 1)]
    hinge = SmoothHinge(distances @ weights, relevant, width)
    left, right = hinge.curvature(distances)
    assert_allclose(hinge.gradient @ distances, -slopes @ X, atol=1e-7)
    assert_allclose(left.T @ right, ramp.T @ ramp / width, atol=1e-7)


@given(seeds)
def test_critical_C_is_where_the_first_patch_enters(seed):
    distances, relevant = random_problem(seed)
    critical = critical_C(distances, relevant)
    assert not solve(distances, relevant, C=0.999 * critical).weights.any()
    assert solve(distances, relevant, C=1.1 * critical, tol=1e-6).weights.any()


def test_dropped_weights_are_exactly_zero():
    rng = np.random.default_rng(0)
    distances, relevant = rng.random((60, 3000), np.float32), np.arange(60) < 20
    assert 0 < np.count_nonzero(solve(distances, relevant, C=0.1).weights) < 60


def test_algorithm_1_takes_the_papers_steps():
    distances, relevant = np.random.default_rng(1).random((8, 5)), np.arange(8) < 3
    X, seen = triplets(distances, relevant), []
    solve(distances, relevant, C=0.5, method="paper", step=0.2, max_iter=40, callback=seen.append)
    weights, step, previous, active = np.ones(5), 0.2, np.inf, np.zeros(len(X), bool)
    for t, found in enumerate(seen):
        assert_allclose(found, weights, atol=1e-9)
        active |= (X @ weights < 1) & (t % 10 == 0)
        step *= 1.01 if eq5(weights, X, 0.5) < previous else 0.5
        previous = eq5(weights, X, 0.5)
        weights = np.maximum(
            0, weights - step * (1 - 0.5 * X[active & (X @ weights < 1)].sum(axis=0))
        )
    assert len(seen) == 41


@pytest.mark.parametrize("seed", range(3))
def test_algorithm_1_nears_the_optimum_and_its_certificate_holds(seed):
    distances, relevant = np.random.default_rng(seed).random((30, 100)), np.arange(30) < 10
    C = 5 * critical_C(distances, relevant)
    solution = solve(distances, relevant, C=C, method="paper")
    optimum = highs(triplets(distances, relevant), C)
    assert solution.objective * (1 - solution.gap) <= optimum <= solution.objective < 1.03 * optimum


def test_stopping_early_warns_and_reports_the_true_gap():
    distances, relevant = np.random.default_rng(0).random((30, 100)), np.arange(30) < 10
    with pytest.warns(ConvergenceWarning, match="after 2 iterations"):
        solution = solve(distances, relevant, C=1, max_iter=2)
    assert solution.objective * (1 - solution.gap) <= highs(triplets(distances, relevant), 1)
    assert len(solution.history) == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"C": 0}, "C must be a number above 0"),
        ({"C": "1e-2"}, "C must be a number"),
        ({"l1": 0}, "both 0"),
        ({"l2": -1}, "l2 must be"),
        ({"method": "sgd"}, "'exact' or 'paper'"),
        ({"relevant": [1, 1]}, "all are alike"),
        ({"relevant": [1, -1]}, "only True and False"),
        ({"relevant": [1, 0, 0]}, "each of 2 images"),
        ({"distances": [[0], [np.inf]]}, "NaN or infinity"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        solve(**{"distances": [[0], [1]], "relevant": [1, 0], "C": 1} | changes)


@pytest.mark.parametrize("l2", [0, 1, 100, 1e4])
@pytest.mark.parametrize("relative_C", [1.001, 1.2])
def test_just_above_the_critical_C_the_weights_are_found(relative_C, l2):
    rng = np.random.default_rng(0)
    distances, relevant = rng.random((30, 40)), np.arange(30) < 10
    C, X = relative_C * critical_C(distances, relevant), triplets(distances, relevant)
    # With an L2 term, the weights are so small that every triplet falls short.
    best = eq5(np.maximum(C * X.sum(axis=0) - 1, 0) / l2, X, C, l2=l2) if l2 else highs(X, C)
    found, at_zero = solve(distances, relevant, C=C, l2=l2), C * len(X)
    assert found.weights.any()
    assert at_zero - found.objective >= 0.96 * (at_zero - best) > 0
