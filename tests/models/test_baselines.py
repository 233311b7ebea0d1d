"""The six further methods of Table 1, each against a brute-force version."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, LinearConstraint, minimize
from sklearn.base import clone
from sklearn.svm import SVC

from c2i import Tagger, compare
from c2i.models import C2IDVWFS, LC2IL2, LI2C, BagOfWords, LocalNBNN, NBNNKernel, i2c
from c2i.models.base import EmptyClassWarning
from c2i_core.scoring import mean_average_precision
from tests.brute_force import nearest, pile, squared

BASELINES = [
    C2IDVWFS(n_words=20, n_selected=2),
    LC2IL2(),
    LI2C(),
    LocalNBNN(),
    NBNNKernel(),
    BagOfWords(n_words=12),
]
every_baseline = pytest.mark.parametrize("model", BASELINES, ids=repr)
GROUPS = np.arange(16) // 2


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr(i2c, "_BATCH", 40)


@pytest.fixture
def split(planted):
    bags, labels = planted
    return bags[:16], labels[:16], bags[16:]


def quadratic_program(prior, differences, C):
    """min ‖w − prior‖²/2 + C·Σξ, with every triplet and slack written out."""
    count, size = differences.shape
    result = minimize(
        lambda x: (x[:size] - prior) @ (x[:size] - prior) / 2 + C * x[size:].sum(),
        np.r_[np.zeros(size), np.ones(count)],
        jac=lambda x: np.r_[x[:size] - prior, np.full(count, C)],
        method="SLSQP",
        bounds=Bounds(0),
        constraints=LinearConstraint(np.hstack([differences, np.eye(count)]), 1),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return result.x[:size]


def intersection_svm_scores(train, relevant, test, relative_C):
    def kernel(a, b):
        return np.minimum(a[:, None], b).sum(axis=2)

    gram = kernel(train, train)
    C = relative_C / (gram.diagonal().mean() - gram.mean())
    return (
        SVC(C=C, kernel=kernel, class_weight="balanced")
        .fit(train, relevant)
        .decision_function(test)
    )


def test_lc2i_l2_solves_its_quadratic_program(split):
    train, labels, test = split
    model = LC2IL2(C=0.01, tol=1e-8).fit(train, labels)
    relevant, columns = labels[:, 0], []
    for i in np.flatnonzero(relevant):
        columns.append(np.array([nearest(train[i], bag) for bag in train]))
        columns[-1][i] = np.delete(columns[-1], i, axis=0).mean(axis=0)
    table = np.hstack(columns)
    triplets = np.array([n - p for p in table[relevant] for n in table[~relevant]])
    weights = quadratic_program(0, triplets, 0.01)
    expected = [-nearest(pile(train, relevant), bag) @ weights for bag in test]
    assert_allclose(model.decision_function(test)[:, 0], expected, rtol=1e-3)
    step = np.maximum(triplets.sum(axis=0), 0) * LC2IL2(relative_C=1).fit(train, labels).C_[0]
    assert np.mean(triplets @ step) == pytest.approx(1, rel=1e-4)


def test_li2c_solves_its_quadratic_program(split):
    train, labels, test = split
    owners = np.repeat(GROUPS, [len(bag) for bag in train])
    members = np.repeat(labels, [len(bag) for bag in train], axis=0)

    def terms(bag, group=-1):
        rows = np.zeros((3, *members.T.shape))
        for label in range(3):
            for row in squared(bag, np.vstack(train)):
                row[~members[:, label] | (owners == group)] = np.inf
                rows[label, label, row.argmin()] += row.min() / len(bag)
        return rows[:, members.T]

    rows = np.array([terms(bag, group) for bag, group in zip(train, GROUPS, strict=True)])
    rows /= 4 * np.sqrt(rows.sum(axis=2).var(axis=1).mean())
    triplets = [n - p for x, y in zip(rows, labels, strict=True) for p in x[y] for n in x[~y]]
    weights = quadratic_program(1, np.array(triplets), 2 / (rows**2).sum(axis=2).mean())
    assert weights.min() < 1e-9 < 1.5 < weights.max()
    distances = np.array([terms(bag) @ weights for bag in test])
    model = LI2C(margin=4, relative_C=2, tol=1e-7).fit(train, labels, groups=GROUPS)
    expected = distances.mean(axis=1, keepdims=True) - distances
    assert_allclose(model.decision_function(test), expected, atol=2e-3)


@pytest.mark.parametrize("k", [1, 4, 15, 30, 500])
@pytest.mark.parametrize("with_ties", [False, True])
def test_local_nbnn_follows_its_authors_loop(split, k, with_ties):
    train, labels, test = split
    if with_ties:
        train, test = ([np.rint(bag / 2) for bag in bags] for bags in (train, test))
    patch_labels = np.repeat(labels, [len(bag) for bag in train], axis=0)
    expected = np.zeros((len(test), 3))
    for scores, bag in zip(expected, test, strict=True):
        for row in squared(bag, np.vstack(train)):
            *first, background = np.argsort(row)[: k + 1]
            for label in range(3):
                if found := [row[i] for i in first if patch_labels[i, label]]:
                    scores[label] -= (min(found) - row[background]) / len(bag)
    model = LocalNBNN(n_neighbors=k).fit(train, labels)
    assert_allclose(model.decision_function(test), expected, rtol=1e-4, atol=1e-4)
    if k > 1 and not with_ties:
        relative = model.set_params(relative=True).fit(train, labels).decision_function(test)
        assert_allclose(relative, expected / expected.mean(axis=1, keepdims=True), atol=1e-3)


def test_unlabelled_images_take_no_place_among_local_neighbours(planted):
    bags, labels = planted
    known = np.repeat(np.c_[:24] < 16, 3, axis=1)
    masked = LocalNBNN(n_neighbors=5).fit(bags, labels, known=known)
    absent = LocalNBNN(n_neighbors=5).fit(bags[:16], labels[:16])
    assert_allclose(masked.decision_function(bags), absent.decision_function(bags), atol=1e-4)


def test_nbnn_kernel_is_an_svm_on_i2c_distances_without_the_own_group(split):
    train, labels, test = split

    def vector(bag, group=-1):
        d = np.array([nearest(bag, pile(train, y & (group != GROUPS))).mean() for y in labels.T])
        return d.mean() - d

    seen = np.array([vector(bag, group) for bag, group in zip(train, GROUPS, strict=True)])
    seen, unseen = (np.maximum(x - seen.min(axis=0), 0) for x in (seen, [*map(vector, test)]))
    expected = [intersection_svm_scores(seen, relevant, unseen, 2) for relevant in labels.T]
    model = NBNNKernel(relative_C=2).fit(train, labels, groups=GROUPS)
    assert_allclose(model.decision_function(test), np.transpose(expected), atol=5e-3)


def test_bag_of_words_is_an_svm_on_the_counts_of_k_means_words(split):
    train, labels, test = split
    model = BagOfWords(n_words=8, relative_C=2).fit(train, labels)
    patches = np.vstack(train)
    words = squared(patches, model.words_).argmin(axis=1)
    assert_allclose([patches[words == w].mean(axis=0) for w in range(8)], model.words_, atol=1e-6)
    seen, unseen = (
        np.array(
            [np.eye(8)[squared(bag, model.words_).argmin(axis=1)].mean(axis=0) for bag in bags]
        )
        for bags in (train, test)
    )
    expected = [intersection_svm_scores(seen, relevant, unseen, 2) for relevant in labels.T]
    assert_allclose(model.decision_function(test), np.transpose(expected), atol=5e-3)


def test_dvw_keeps_the_patches_of_the_most_exclusive_words(split):
    # Drawn from 30 points, the patches are their own words, so no clustering is needed to check.
    _, labels, test = split
    rng = np.random.default_rng(1)
    points = np.sort(rng.normal(size=(30, 5)), axis=0)
    train = [points[rng.integers(30, size=12)] for _ in labels]
    model = C2IDVWFS(n_selected=5).fit(train, labels)
    for label, relevant in enumerate(labels.T):
        own = pile(train, relevant)
        words = np.unique(own, axis=0)
        inside, outside = (squared(p, words).argmin(axis=1) for p in (own, pile(train, ~relevant)))
        merit = [-(inside == w).sum() / (1 + (outside == w).sum()) for w in range(len(words))]
        kept = own[np.isin(inside, np.argsort(merit, kind="stable")[:5])]
        assert 5 < len(kept) == model.n_kept_[label] < len(own)
        expected = [-nearest(kept, bag).sum() for bag in test]
        assert_allclose(model.decision_function(test)[:, label], expected, rtol=1e-4)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "model",
    [
        C2IDVWFS(),
        LC2IL2(tol=0.03),
        LI2C(tol=0.03),
        LocalNBNN(relative=True),
        NBNNKernel(),
        BagOfWords(),
    ],
    ids=repr,
)
def test_the_chosen_setting_is_that_of_a_search_which_refits_from_scratch(model, seed):
    rng = np.random.default_rng(seed)
    labels, groups = rng.random((48, 3)) < 0.4, np.arange(48) // 2
    bags = [rng.normal(np.r_[row, 0, 0] * 0.5, 1, (8, 5)) for row in labels]
    if isinstance(model, BagOfWords):
        bags = [np.rint(bag[:, :2]).clip(0, 1) for bag in bags]  # All folds find the same words.
    methods = {
        value: clone(model).set_params(**{model.grid.name: value}) for value in model.grid.values
    }
    searched = compare(methods, bags, labels, cv=3, groups=groups).summary["map"]
    assert len(searched) == 4
    assert clone(model).fit(bags, labels, groups=groups).best_params_ == {
        model.grid.name: searched.idxmax()
    }


@every_baseline
def test_each_finds_the_planted_classes_with_the_common_signature(planted, model):
    bags, labels = planted
    model = clone(model).set_params(patches_per_image=8, random_state=3)
    model.fit(bags[:16], labels[:16], groups=GROUPS, known=np.ones((16, 3), bool))
    together = model.decision_function(bags[16:])
    chance = mean_average_precision(labels[16:], np.zeros_like(together))
    assert mean_average_precision(labels[16:], together) > chance + 0.2
    assert_allclose(model.decision_function(bags[20:21])[0], together[4], rtol=1e-3, atol=1e-4)
    assert_array_equal(
        clone(model).fit(bags[:16], labels[:16], groups=GROUPS).decision_function(bags[16:]),
        together,
    )


@pytest.mark.parametrize("model", [LI2C(), NBNNKernel(), BagOfWords(n_words=12)], ids=repr)
def test_an_unknown_label_is_not_taken_for_absent(split, model):
    train, labels, test = split
    known = np.ones_like(labels)
    known[np.flatnonzero(labels[:, 0])[:3], 0] = False
    as_unknown, as_absent = (
        clone(model).fit(train, labels & known, known=mask).decision_function(test)[:, 0]
        for mask in (known, None)
    )
    assert not np.allclose(as_unknown, as_absent, rtol=1e-4)


@every_baseline
def test_empty_single_and_universal_classes_leave_the_scores_finite(planted, model):
    bags, labels = planted
    labels = np.c_[labels, np.zeros(24), np.arange(24) == 0, np.ones(24)]
    with pytest.warns(EmptyClassWarning, match=r"classes \[3"):
        scores = clone(model).fit(bags, labels).decision_function(bags)
    assert np.isfinite(scores).all()
    assert not scores[:, 3].any()


@pytest.mark.filterwarnings("ignore::c2i.models.base.EmptyClassWarning")
@every_baseline
@pytest.mark.parametrize("count", [2, 8])
def test_blank_images_score_alike(model, count):
    bags = [np.zeros((3 + i, 4), np.uint8) for i in range(count)]
    scores = clone(model).fit(bags, np.eye(2)[np.arange(count) % 2]).decision_function(bags)
    assert_array_equal(scores, scores[[0] * count])
    assert np.isfinite(scores).all()


@every_baseline
def test_a_bad_setting_is_named(split, model):
    with pytest.raises(ValueError, match=f"{model.grid.name} must be"):
        clone(model).set_params(**{model.grid.name: 0}).fit(*split[:2])


def test_a_tagger_refuses_a_model_without_matches(scenes):
    with pytest.raises(ValueError, match="BagOfWords cannot show its matches"):
        Tagger(features="classic", model=BagOfWords()).fit(scenes)
