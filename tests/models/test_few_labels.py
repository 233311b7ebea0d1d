"""Learning from five yeses, in a library where the class is rare or lacking."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from c2i.models import Exemplars
from c2i.models.rare_classes import relearn_rare_classes
from c2i.models.training import Candidates, Training
from c2i.tagger.calibration import AMONG_UNLABELLED, FEW_LABELS, USUAL, calibrate, probabilities
from c2i.tagger.rarity import care_for

OBJECT, *OTHERS = 3 * np.random.default_rng(0).normal(size=(41, 48))


def bags_with(has, seed):
    """Each bag shows four things, with four patches for each. The first may be the object."""
    rng = np.random.default_rng(seed)
    things = rng.choice(OTHERS, (len(has), 4))
    things[has, 0] = OBJECT
    return list(rng.normal(things.repeat(4, axis=1), 1.5).astype("f4"))


def fitted(library, *, unknown_as=False, struck=None):
    labelled = np.arange(25) < 5
    bags = bags_with(labelled, 1) + bags_with(library, 2)
    labels = np.c_[np.r_[labelled, np.full(len(library), unknown_as)]]
    known, struck = np.c_[np.arange(len(bags)) < 25], struck and [struck] * len(bags)
    model = Exemplars().fit(bags, labels, known=known, struck=struck, validate=True)
    training = Training.of(bags, labels, None, known, random_state=0)
    assert relearn_rare_classes(model, Candidates(training, struck), labels) == [
        library.mean() < 0.25
    ]
    return model, bags


def test_a_rare_class_is_found_with_patches_of_the_labelled_images_only():
    model, bags = fitted(np.arange(200) < 14)
    has = np.arange(400) < 28
    is_tagged = model.decision_function(bags_with(has, 3))[:, 0] >= 0
    assert has[is_tagged].mean() > 0.9
    assert is_tagged[has].mean() > 0.9
    kept = model.class_patches(0)
    assert kept.images.max() < 25
    assert_allclose(kept.descriptors, np.array(bags)[kept.images, kept.patches])
    assert np.isfinite(model.held_out_scores_[:, 0]).tolist() == [True] * 25 + [False] * 200


@pytest.mark.parametrize("share", [0.2, 0.35, 0.9])
def test_a_class_that_is_common_in_the_library_is_found_too(share):
    model, bags = fitted(has := np.arange(200) < share * 200)
    is_tagged = model.decision_function(bags[25:])[:, 0] >= 0
    assert min(has[is_tagged].mean(), is_tagged[has].mean()) > 0.8


def test_a_class_that_the_library_lacks_is_not_invented():
    model, bags = fitted(np.zeros(200, bool))
    assert (model.decision_function(bags[25:]) >= 0).mean() <= 0.01
    assert (model.decision_function(bags[:5]) >= 0).all()


def test_the_value_of_an_unknown_label_plays_no_part():
    (first, bags), (second, _) = (fitted(np.arange(60) < 3, unknown_as=v) for v in (False, True))
    assert_allclose(first.decision_function(bags), second.decision_function(bags), atol=1e-4)


def test_struck_patches_are_never_kept():
    model, _ = fitted(np.arange(60) < 3, struck={0: np.arange(16) < 2})
    assert model.class_patches(0).patches.min() == 2  # The object's other patches.


@pytest.mark.parametrize(
    ("labelled", "unlabelled", "care"),
    [
        (25, 49, FEW_LABELS),
        (25, 50, AMONG_UNLABELLED),
        (300, 299, FEW_LABELS),
        (300, 300, AMONG_UNLABELLED),
        (301, 1000, USUAL),
    ],
)
def test_the_learner_goes_by_the_counts_of_photos(labelled, unlabelled, care):
    assert care_for(labelled, unlabelled) is care


@pytest.mark.parametrize(
    ("lowest", "care", "cut"), [(1, USUAL, -1), (1, FEW_LABELS, 0.4), (-1, FEW_LABELS, -0.5)]
)
def test_few_labels_raise_the_cut_but_keep_half_of_the_positives(lowest, care, cut):
    scores = np.c_[np.r_[np.linspace(lowest, lowest + 1, 5), np.linspace(-5, -3, 20)]]
    labels = np.c_[np.arange(25) < 5]
    table = calibrate(scores, labels, np.ones_like(labels), np.arange(25), ["cat"], [care])
    assert table["threshold"].item() == pytest.approx(probabilities(table, np.array([cut])).item())
