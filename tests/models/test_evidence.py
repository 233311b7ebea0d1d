import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.base import clone

from c2i.models import Evidence, LogisticProbe, evidence
from c2i.models.base import EmptyClassWarning
from c2i.models.evidence import ClassTask, EvidenceProblem, checked_match_function
from c2i.models.training import Candidates, Training
from c2i_core.scoring import average_precision


def cauchy(distances, scales):
    return 1 / (1 + distances / scales)


MATCH_FUNCTIONS = [(None, lambda d, scale: np.exp(-d / scale)), (cauchy, cauchy)]


@pytest.mark.parametrize(("given", "formula"), MATCH_FUNCTIONS)
def test_a_score_is_its_formula(planted, given, formula):
    bags, labels = planted
    model = Evidence(match_function=given).fit(bags, labels)
    new = np.random.default_rng(1).normal(size=(7, 5)) * 3
    for label, score in enumerate(model.decision_function([new])[0]):
        kept = model.class_patches(label)
        nearest = cdist(kept.descriptors, new, "sqeuclidean").min(axis=1)
        expected = model.intercepts_[label] + kept.weights @ formula(nearest, kept.typical)
        assert score == pytest.approx(expected, abs=1e-4)
        matching = model.match(new, label)
        assert matching.bias + matching.contributions.sum() == pytest.approx(score, abs=1e-4)
        assert np.array_equal(kept.weights > 0, labels[kept.images, label])


@pytest.mark.parametrize(("given", "formula"), MATCH_FUNCTIONS)
def test_the_weights_are_those_of_highs(given, formula):
    rng = np.random.default_rng(0)
    distances, relevant = rng.random((12, 9)).astype("f4") + 0.5, np.arange(12) < 5
    sources = rng.integers(12, size=9)
    task = ClassTask(
        np.arange(9),
        sources,
        relevant[sources],
        np.ones(12, bool),
        relevant,
        np.arange(12),
        np.zeros(12, int),
    )
    problem = EvidenceProblem(task, distances.T, checked_match_function(given))
    found = problem.solve(l1=0.05, l2=0.0, tol=1e-6)

    columns, spreads = np.zeros((12, 9)), np.zeros(9)
    for k, source in enumerate(sources):
        others = np.delete(distances[:, k], source)
        values = formula(others, 0.6 * np.quantile(others, 0.1, method="lower"))
        spreads[k] = values.std() * (1 if relevant[source] else -1)
        columns[:, k] = np.insert((values - values.mean()) / spreads[k], source, 0)
    gaps = (columns[:5, None] - columns[5:]).reshape(35, 9)
    best = linprog(np.r_[[0.05] * 9, [1 / 35] * 35], -np.c_[gaps, np.eye(35)], -np.ones(35))
    assert found.weights * spreads[found.patches] == pytest.approx(best.x[found.patches], abs=1e-3)
    assert np.delete(best.x[:9], found.patches) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    "function", ["gauss", lambda d, scale: 1.0, lambda d, scale: np.where(d < 1e-3, np.inf, 1)]
)
def test_a_faulty_match_function_is_named(planted, function):
    with pytest.raises(ValueError, match="match_function must"):
        Evidence(match_function=function).fit(*planted)


def test_a_match_function_may_give_booleans_or_work_in_place(planted):
    def step_in_place(distances, scales):
        scales *= 3
        return distances < scales

    scores = [
        Evidence(match_function=f).fit(*planted).decision_function(planted[0])
        for f in (step_in_place, lambda d, scale: 1.0 * (d < 3 * scale))
    ]
    assert scores[0].std() > 0
    assert np.array_equal(*scores)


def test_a_class_can_be_known_by_what_it_lacks():
    rng = np.random.default_rng(0)
    lacks = np.arange(80) % 2 == 0
    bags = [
        np.vstack([rng.normal(size=(6, 4)), rng.normal(9, 0.1, (int(not y), 4))]) for y in lacks
    ]
    model = Evidence().fit(bags[:40], lacks[:40, None])
    assert model.score(bags[40:], lacks[40:, None]) > 0.95


def test_neither_order_nor_copies_nor_scale_nor_unknown_labels_matter(planted):
    bags, labels = planted
    scores = Evidence(tol=1e-6).fit(bags, labels).decision_function(bags)

    def same(train, y, test=bags, **options):
        found = Evidence(tol=1e-6).fit(train, y, **options).decision_function(test)
        return found == pytest.approx(scores, abs=0.01)

    assert same(bags[::-1], labels[::-1])
    assert same(bags * 5, np.tile(labels, (5, 1)))
    moved = [1000 * bag + 1e7 for bag in bags]
    assert same(moved, labels, moved)
    known = np.c_[np.arange(30) < 24].repeat(3, axis=1)
    assert same(bags + [bag + 0.01 for bag in bags[:6]], np.r_[labels, ~labels[:6]], known=known)


def test_candidates_are_capped_and_a_burst_counts_once(planted):
    bags, labels = planted
    assert (Evidence(n_candidates=20).fit(bags, labels).n_candidates_ == 40).all()
    groups = np.maximum(np.arange(24), 11)  # The first twelve images are one burst.
    candidates = Candidates(Training.of(bags, labels, groups, None))
    drawn = candidates.draw(0, np.ones(24, bool), 39)
    assert len(set(drawn)) == 39
    assert set(np.bincount(groups[candidates.locate(drawn)[0]])[11:]) == {3}
    assert sorted(candidates.draw(0, np.ones(24, bool), 10**6)) == list(range(sum(map(len, bags))))


def test_small_tables_give_the_same_model(planted, monkeypatch):
    bags, labels = planted
    whole = Evidence(n_candidates=30).fit(bags, labels).decision_function(bags)
    monkeypatch.setattr(evidence, "_TABLE_ENTRIES", 1)
    monkeypatch.setattr(evidence, "TABLE_PATCHES", 1)
    parts = Evidence(n_candidates=30).fit(bags, labels).decision_function(bags)
    assert parts == pytest.approx(whole, abs=1e-3)


def few_unlike_images():
    """As with a network's features, each image's patches lie in a few directions of its own."""
    rng = np.random.default_rng(0)
    labels, prototypes = rng.random((24, 3)) < 0.4, 2 * rng.normal(size=(3, 120))
    own = [rng.normal(size=(10, 3)) @ rng.normal(size=(3, 120)) for _ in labels]
    marks = [rng.normal(prototypes[row], 0.5) for row in labels]
    return [np.vstack(parts) for parts in zip(own, marks, strict=True)], labels


@pytest.mark.parametrize("match_function", [None, cauchy])
@pytest.mark.parametrize("unlike", [False, True])
def test_held_out_scores_are_those_of_models_that_never_saw_the_fold(
    planted, unlike, match_function
):
    bags, labels = few_unlike_images() if unlike else planted
    model, groups = Evidence(tol=0.05, match_function=match_function), np.arange(24) // 2
    scores = model.fit(bags, labels, groups=groups, validate=True).held_out_scores_
    folds = Training.of(bags, labels, groups, None).class_folds
    for label, fold in np.ndindex(3, 3):
        train, test = (np.flatnonzero((folds[:, label] == fold) == side) for side in (False, True))
        alone = clone(model).fit([bags[i] for i in train], labels[train], groups=train // 2)
        expected = alone.decision_function([bags[i] for i in test])[:, label]
        assert scores[test, label] == pytest.approx(expected, abs=0.02)


def test_patches_are_projected_unless_that_would_favour_the_training_images():
    bags, labels = few_unlike_images()
    assert Evidence().fit(bags, labels).axes_.shape == (120, 120)
    assert Evidence(variance=0.85).fit(bags, labels).axes_.shape[1] < 50
    rng = np.random.default_rng(0)
    alike = [rng.normal(size=(50, 120)) * 0.8 ** np.arange(120) for _ in labels]
    assert Evidence().fit(alike, labels).axes_.shape == (120, 16)


def test_blank_images_teach_nothing_and_break_nothing(planted):
    bags, labels = planted
    with pytest.warns(EmptyClassWarning):
        blank = Evidence().fit([np.zeros((i + 1, 5)) for i in range(24)], labels)
    assert not blank.decision_function(bags).any()
    with_flat_parts = [np.vstack([bag, np.zeros((20, 5))]) for bag in bags]
    assert Evidence().fit(with_flat_parts, labels).score(with_flat_parts, labels) > 0.95


def test_the_probe_finds_a_linear_rule_at_any_scale_and_skips_unknown_labels():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(200, 6))
    labels = np.c_[vectors[:, 0] > vectors[:, 1], np.zeros(200, bool)]
    known = np.c_[np.arange(100) < 40].repeat(2, axis=1)
    probe = LogisticProbe().fit(1e-4 * vectors[:100], labels[:100] == known, known=known)
    scores = probe.decision_function(1e-4 * vectors[100:])
    assert average_precision(labels[100:, 0], scores[:, 0]) > 0.97
    assert not scores[:, 1].any()
