"""Every estimator gives the right result on awkward arrays, or says what is wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from c2i import Tagger, compare, models
from c2i.models.base import EmptyClassWarning
from c2i_core.metric import ITML, ContextualMetric, DiscriminantMetric

ON_BAGS = [
    *(models.I2C(), models.C2I(), models.LC2IL1(relative_C=10), models.LC2IL1FS(relative_C=10)),
    *(models.LC2IL2(relative_C=1), models.C2IDVWFS(n_words=8), models.LI2C(), models.LocalNBNN()),
    *(models.NBNNKernel(relative_C=1), models.BagOfWords(n_words=8, relative_C=1)),
    *(models.Evidence(), models.Exemplars(n_patches=2), models.PatchProbe()),
]
ON_VECTORS = [
    *(
        models.Annotator(metric=metric)
        for metric in (None, ContextualMetric(), DiscriminantMetric())
    ),
    models.Annotator(metric=ITML()),
    models.LogisticProbe(),
]


def name(model):
    return type(getattr(model, "metric", None) or model).__name__


@pytest.fixture
def whole_numbers(planted):
    bags, labels = planted
    return [np.rint(10 * bag + 128).clip(0, 255) for bag in bags], labels


def scores(model, X, labels):
    return clone(model).fit(X, labels).decision_function(X)


def assert_alike(found, expected, share):
    assert np.ptp(expected) > 0
    assert_allclose(found, expected, atol=share * np.ptp(expected))


@pytest.mark.parametrize("model", ON_BAGS, ids=name)
@pytest.mark.parametrize(
    ("shift", "kind", "plain"), [(0, "u1", "f4"), (1e7, "f4", "f8"), (1e12, "f8", "f8")]
)
def test_bags_of_any_type_and_origin_score_alike(
    whole_numbers, monkeypatch, model, shift, kind, plain
):
    # Samples are seeded by a bag's bytes, which would differ here.
    monkeypatch.setattr(
        "c2i.models.training.seeded_by", lambda bag, _: np.random.default_rng(len(bag))
    )
    bags, labels = whole_numbers
    found = scores(model, [(bag + shift).astype(kind) for bag in bags], labels)
    assert_alike(found, scores(model, [bag.astype(plain) for bag in bags], labels), 0.02)


@pytest.mark.parametrize("model", ON_VECTORS, ids=name)
@pytest.mark.parametrize(
    "recast",
    [lambda X: X.astype(np.uint8), lambda X: (X + 1e7).astype(np.float32)],
    ids=["uint8", "far float32"],
)
def test_vectors_of_any_type_and_origin_score_alike(whole_numbers, model, recast):
    bags, labels = whole_numbers
    X = np.array([bag[-1] for bag in bags])
    assert_alike(scores(model, recast(X), labels), scores(model, X, labels), 0.02)


@pytest.mark.parametrize("model", ON_BAGS, ids=name)
def test_a_faulty_bag_is_named_in_fitting_and_in_scoring(planted, model):
    bags, labels = planted
    fitted = clone(model).fit(bags, labels)
    for bag, message in [
        (np.full((2, 5), np.nan), "bag 3 holds NaN or infinity"),
        (np.full((2, 5), -np.inf), "bag 3 holds NaN or infinity"),
        (np.empty((0, 5)), "bag 3 is empty"),
        (np.ones((2, 4)), "bag 3 has 4 dimensions, where 5"),
    ]:
        faulty = [*bags[:3], bag, *bags[4:]]
        with pytest.raises(ValueError, match=message):
            fitted.fit(faulty, labels)
        with pytest.raises(ValueError, match=message):
            fitted.decision_function(faulty)


def test_compare_names_a_faulty_bag_by_its_own_number(planted):
    bags, labels = planted
    with pytest.raises(ValueError, match="bag 23 holds NaN"):
        compare({"C2I": models.C2I()}, [*bags[:-1], np.full((2, 5), np.nan)], labels, cv=3)


@pytest.mark.parametrize("model", ON_VECTORS, ids=name)
def test_a_faulty_vector_is_named(planted, model):
    X = np.array([bag[-1] for bag in planted[0]])
    fitted = clone(model).fit(X, planted[1])
    with pytest.raises(ValueError, match=r"4 features, but \w+ is expecting 5"):
        fitted.decision_function(X[:, :4])
    X[7, 1] = np.inf
    with pytest.raises(ValueError, match="NaN or infinity, first in row 7"):
        fitted.fit(X, planted[1])


def test_a_tagger_that_keeps_nothing_says_why_and_gives_no_tags(scenes):
    model = models.LC2IL1(C=1e-12, patches_per_image=5)
    with pytest.warns(EmptyClassWarning, match="a C above its critical value"):
        tagger = Tagger(features="sift", model=model).fit(scenes[:20])
    assert tagger.tag(scenes[:2]) == [[], []]
    assert tagger.explain(scenes.paths[0], "cat").matches == []
