import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from c2i import Tagger
from c2i.models import LC2IL1, LC2IL1FS
from c2i.runtime import tables
from c2i_core.distance import mask_own_group
from c2i_core.solver import critical_C, solve


def plain_distances(patches, bags):
    return np.array([cdist(patches, bag).min(axis=1) for bag in bags])


def test_the_weights_solve_eq_5_on_plain_distances(planted):
    bags, labels = planted
    model = LC2IL1(relative_C=10, tol=1e-6, distance_transform=np.sqrt).fit(bags, labels)
    members = np.flatnonzero(labels[:, 0])
    candidates = np.vstack([bags[i] for i in members])
    owners = np.repeat(members, [len(bags[i]) for i in members])
    table = mask_own_group(plain_distances(candidates, bags), np.arange(len(bags)), owners)
    weights = solve(table, labels[:, 0], C=10 * critical_C(table, labels[:, 0]), tol=1e-6).weights
    new = list(np.random.default_rng(1).normal(size=(6, 4, 5)))
    expected = -plain_distances(candidates, new) @ weights
    assert_allclose(model.decision_function(new)[:, 0], expected, rtol=0.01)


@pytest.mark.parametrize("kind", [LC2IL1, LC2IL1FS])
def test_an_explanation_adds_up_to_the_new_score(planted, kind):
    model, bag = kind(distance_transform=np.sqrt).fit(*planted), np.ones((2, 5))
    kept, matching = model.class_patches(1), model.match(bag, 1)
    expected = -plain_distances(kept.descriptors, [bag])[0] @ kept.weights
    assert matching.bias + matching.contributions.sum() == pytest.approx(expected, rel=1e-4)


@pytest.mark.filterwarnings("ignore::c2i.models.EmptyClassWarning")
def test_C_is_searched_on_the_new_values_from_the_cached_distances(
    planted, empty_cache, monkeypatch
):
    assert LC2IL1().fit(*planted).n_kept_.all()
    monkeypatch.setattr(tables._Tile, "fill", None)
    asked = []
    monkeypatch.setattr(
        "c2i.models.lc2i.solve",
        lambda table, *a, **k: asked.append(table.max()) or solve(table, *a, **k),
    )
    model = LC2IL1(distance_transform=lambda d: -1 / (1 + d)).fit(*planted)
    assert model.best_params_["relative_C"] in LC2IL1.grid.values
    assert (len(asked), max(asked) < 0) == (3 * (3 * 4 + 1), True)


@pytest.mark.parametrize("function", [np.log, np.sum, "sqrt"])
def test_an_unfit_function_is_refused(planted, function):
    with pytest.raises(ValueError, match="distance_transform must"):
        LC2IL1(relative_C=3, distance_transform=function).fit(*planted)


def cube_root(distances):
    return distances ** (1 / 3)


@pytest.mark.parametrize(("function", "given"), [(np.sqrt, None), (cube_root, cube_root)])
def test_a_saved_tagger_scores_alike(scenes, tmp_path, function, given):
    model = LC2IL1(relative_C=10, patches_per_image=10, distance_transform=function)
    tagger = Tagger(features="sift", model=model, calibrate=False).fit(scenes[:40])
    tagger.save(path := tmp_path / "model.c2i")
    loaded = Tagger.load(path, distance_transform=given)
    assert_allclose(loaded.scores(scenes[40:44]), tagger.scores(scenes[40:44]), rtol=1e-4)
    with pytest.raises(ValueError, match="gave other values" if given else "leave that out"):
        Tagger.load(path, distance_transform=np.log1p)
    if given:
        with pytest.raises(ValueError, match="the distance transform cube_root"):
            Tagger.load(path)
