import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from c2i import compare
from c2i.features import DenseSIFT
from c2i.models import C2I, C2IDVWFS, I2C, LC2IL1, LC2IL1FS, LC2IL2
from c2i.models.base import EmptyClassWarning
from c2i_core.solver import solve
from tests.brute_force import nearest, pile

every_model = pytest.mark.parametrize(
    "model",
    [
        I2C(),
        C2I(),
        I2C(relative=True),
        C2I(relative=True, patches_per_image=4),
        LC2IL1(),
        LC2IL1(solver="paper"),
        LC2IL1FS(patches_per_image=5),
        LC2IL2(),
        C2IDVWFS(n_words=10),
    ],
    ids=repr,
)


def test_i2c_and_c2i_follow_their_definitions(planted):
    bags, labels = planted
    piles = [pile(bags, members) for members in labels[:16].T]
    i2c = np.array([[nearest(bag, p).mean() for p in piles] for bag in bags[16:]])
    c2i = np.array([[nearest(p, bag).sum() for p in piles] for bag in bags[16:]])
    c2i_mean = c2i / [len(p) for p in piles]
    for model, expected in [
        (I2C(), -i2c),
        (C2I(), -c2i),
        (I2C(relative=True), i2c.mean(axis=1, keepdims=True) - i2c),
        (C2I(relative=True), c2i_mean.mean(axis=1, keepdims=True) - c2i_mean),
    ]:
        scores = model.fit(bags[:16], labels[:16]).decision_function(bags[16:])
        assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)


def test_lc2i_solves_eq5_with_each_patchs_own_group_masked(planted):
    bags, labels = planted
    train, relevant, groups = bags[:16], labels[:16, 0], np.arange(16) // 2
    columns = []
    for i in np.flatnonzero(relevant):
        block = np.array([nearest(train[i], bag) for bag in train])
        block[groups == groups[i]] = block[groups != groups[i]].mean(axis=0)
        columns.append(block)
    weights = solve(np.hstack(columns), relevant, C=0.05, l2=1, tol=1e-8).weights
    to_test = np.array([nearest(pile(train, relevant), bag) for bag in bags[16:]])
    for model, used in (LC2IL1, weights), (LC2IL1FS, weights > 0):
        fitted = model(C=0.05, l2=1, tol=1e-8).fit(train, labels[:16], groups=groups)
        assert_allclose(fitted.decision_function(bags[16:])[:, 0], -to_test @ used, rtol=1e-3)


def test_lc2i_finds_the_planted_patches(planted):
    bags, labels = planted
    model = LC2IL1().fit(bags[:16], labels[:16])
    assert model.score(bags[16:], labels[16:]) == 1
    assert model.n_kept_.sum() < 0.15 * model.n_candidates_.sum()
    assert model.gaps_.max() <= 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_the_chosen_C_is_that_of_a_search_which_refits_from_scratch(seed):
    rng = np.random.default_rng(seed)
    labels, groups = rng.random((60, 2)) < 0.4, np.arange(60) // 2
    bags = [rng.normal(np.r_[row, 0, 0, 0, 0] * 0.6, 1, (8, 6)) for row in labels]
    methods = {C: LC2IL1(relative_C=C, tol=0.03) for C in LC2IL1.grid.values}
    searched = compare(methods, bags, labels, cv=3, groups=groups).summary["map"]
    assert LC2IL1().fit(bags, labels, groups=groups).relative_C_ == searched.idxmax()


def test_identical_bags_are_one_group_unasked(planted):
    bags, labels = planted
    twice, labels = bags * 2, np.tile(labels, (2, 1))
    told = LC2IL1().fit(twice, labels, groups=list(range(24)) * 2)
    assert_array_equal(
        LC2IL1().fit(twice, labels).decision_function(bags), told.decision_function(bags)
    )


@pytest.mark.parametrize(
    "model",
    [
        I2C(),
        C2I(),
        LC2IL1(relative_C=10, l2=1, tol=1e-8),
        LC2IL2(relative_C=10, tol=1e-8),
        C2IDVWFS(n_words=10, n_selected=3),
    ],
    ids=repr,
)
def test_an_unknown_label_is_as_if_the_image_were_absent(planted, model):
    bags, labels = planted
    known = np.ones_like(labels)
    known[:8, 0] = False
    masked = clone(model).fit(bags, labels, known=known).decision_function(bags)
    absent = clone(model).fit(bags[8:], labels[8:]).decision_function(bags)
    assert_allclose(masked[:, 0], absent[:, 0], rtol=1e-3)


@every_model
def test_matches_add_up_to_the_score(planted, model):
    bags, labels = planted
    model = clone(model).fit(bags[1:], labels[1:])
    for label, score in enumerate(model.decision_function(bags[:1])[0]):
        matching = model.match(bags[0], label)
        assert matching.bias + matching.contributions.sum() == pytest.approx(score, 1e-4, 1e-4)


@every_model
def test_a_class_without_images_warns_and_scores_all_alike(planted, model):
    bags, labels = planted
    with pytest.warns(EmptyClassWarning, match=r"classes \[1\]"):
        model = clone(model).fit(bags, labels & [True, False, True])
    assert not model.decision_function(bags)[:, 1].any()
    assert len(model.match(bags[0], 1).contributions) == 0


def test_a_tiny_C_or_a_class_on_every_image_keeps_nothing(planted):
    bags, labels = planted
    with pytest.warns(EmptyClassWarning, match="critical"):
        assert not LC2IL1(C=1e-9).fit(bags, labels).decision_function(bags).any()
    with pytest.warns(EmptyClassWarning, match=r"classes \[0\]"):
        LC2IL1().fit(bags, labels | [True, False, False])


def test_a_class_seen_in_one_group_learns_nothing_from_rounding(planted):
    bags, labels = planted
    labels[:, 0] = np.arange(24) < 2
    with pytest.warns(EmptyClassWarning, match=r"classes \[0\]"):
        LC2IL1().fit(bags, labels, groups=np.arange(24) // 2)


def test_every_method_and_subset_draws_the_same_sample(planted):
    bags, labels = planted

    def sample(model, start):
        kept = model.fit(bags[start:], labels[start:]).class_patches(0)
        return {(i + start, k) for i, k in zip(kept.images, kept.patches, strict=True)}

    whole = sample(I2C(patches_per_image=2), 0)
    assert len(whole) == 2 * labels[:, 0].sum()
    assert sample(C2I(patches_per_image=2), 10) < whole
    assert sample(LC2IL1(patches_per_image=2), 0) < whole
    assert sample(I2C(patches_per_image=2, random_state=1), 0) != whole


@pytest.mark.filterwarnings("ignore::c2i.models.base.EmptyClassWarning")
@pytest.mark.parametrize("scoring", [None, "average_precision"])
def test_grid_search_over_a_pipeline_from_files(scenes, scoring):
    pipeline = make_pipeline(DenseSIFT(), LC2IL1(patches_per_image=20))
    search = GridSearchCV(
        pipeline, {"lc2il1__relative_C": [0.5, 10]}, cv=2, scoring=scoring, error_score="raise"
    )
    assert search.fit(scenes.paths, scenes.labels).best_params_ == {"lc2il1__relative_C": 10}


def test_bad_input_names_its_cause(planted):
    bags, labels = planted
    with pytest.raises(NotFittedError):
        C2I().decision_function(bags)
    with pytest.raises(ValueError, match="with 24 rows"):
        C2I().fit(bags, labels[1:])
    with pytest.raises(ValueError, match="patches_per_image must be"):
        C2I(patches_per_image=0).fit(bags, labels)
    with pytest.raises(ValueError, match="where 5 are needed"):
        C2I().fit(bags, labels).decision_function([np.ones((2, 3))])
