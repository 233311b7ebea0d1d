import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from c2i.models import Exemplars, PatchProbe, exemplars
from c2i.models.base import EmptyClassWarning
from c2i.models.exemplars import Shortlist
from c2i.models.kept_patches import ClassPatches
from c2i.models.patch_probe import PatchStatistics, ProbeProblem


def marked_bags(count, seed=0, noise=0.5):
    """Bags of noise, with twelve patches near the prototype of each of their three classes."""
    prototypes, rng = 1.5 * np.eye(3, 16), np.random.default_rng(seed)
    labels = rng.random((count, 3)) < 0.3
    centres = [np.r_[np.zeros((20, 16)), prototypes[row].repeat(12, axis=0)] for row in labels]
    return [rng.normal(own, noise) for own in centres], labels


@pytest.mark.parametrize("n_patches", [1, 4, 20])
def test_a_score_is_a_bias_plus_a_term_for_each_real_patch(n_patches):
    bags, labels = marked_bags(60)
    model, (new,) = Exemplars(n_patches=n_patches).fit(bags, labels), marked_bags(1, 1)[0]

    def on_sphere(patches):
        return normalize((patches - model.origin_) @ model.axes_)

    for label, score in enumerate(model.decision_function([new])[0]):
        kept = model.class_patches(label)
        assert 0 < len(kept.weights) <= n_patches
        assert (kept.weights > 0).sum() <= 11
        assert np.array_equal(kept.weights > 0, labels[kept.images, label])
        real = [bags[i][k] for i, k in zip(kept.images, kept.patches, strict=True)]
        assert kept.descriptors == pytest.approx(np.array(real), abs=1e-6)
        nearest = cdist(on_sphere(np.array(real)), on_sphere(new), "sqeuclidean").min(axis=1)
        expected = model.intercepts_[label] + kept.weights @ np.exp(-nearest / kept.typical)
        assert score == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", [Exemplars, PatchProbe])
def test_neither_order_nor_copies_nor_the_value_of_an_unknown_label_matter(kind):
    (bags, labels), (new, truth) = marked_bags(40), marked_bags(40, 1)
    known = np.random.default_rng(0).random(labels.shape) < 0.8
    model = kind().fit(bags, labels, known=known)
    assert model.score(new, truth) > 0.95
    for X, y, mask in [
        (bags[::-1], labels[::-1], known[::-1]),
        (bags * 3, np.tile(labels, (3, 1)), np.tile(known, (3, 1))),
        (bags, labels == known, known),
    ]:
        scores = kind().fit(X, y, known=mask).decision_function(new)
        assert scores == pytest.approx(model.decision_function(new), abs=0.01)


def test_unlabelled_images_give_no_patch_and_are_no_negatives():
    bags, labels = marked_bags(200)
    known = np.c_[np.arange(200) < 30].repeat(3, axis=1)
    model = Exemplars().fit(bags, labels & known, known=known)
    scores = model.decision_function(bags[30:])
    assert max(model.class_patches(label).images.max() for label in range(3)) < 30
    assert np.median(scores[labels[30:]]) > 0 > np.median(scores[~labels[30:]])


def test_held_out_scores_know_nothing_of_their_own_labels():
    bags, labels = marked_bags(90)
    labels[:, 0] = (rng := np.random.default_rng(1)).random(90) < 0.5
    # With more dimensions than images, random labels can be learned by heart.
    bags = [np.c_[bag, rng.normal(0, 0.5, (len(bag), 112))] for bag in bags]
    model = Exemplars().fit(bags, labels, validate=True)
    held_out, fitted = model.held_out_scores_, model.decision_function(bags)

    def agreement(scores, label):
        return np.corrcoef(scores[:, label], labels[:, label])[0, 1]

    assert abs(agreement(held_out, 0)) < 0.3
    assert min(agreement(fitted, 0), agreement(held_out, 1)) > 0.6
    assert Exemplars().fit(bags, labels).decision_function(bags) == pytest.approx(fitted, abs=0.01)


def test_a_group_cannot_vouch_for_itself():
    bags, labels = marked_bags(30)
    groups = np.where(labels[:, 0], 30, np.arange(30))
    with pytest.warns(EmptyClassWarning):
        model = Exemplars().fit(bags, labels, groups=groups, validate=True)
    assert (model.n_kept_ > 0).tolist() == [False, True, True]
    assert np.isnan(model.held_out_scores_[:, 0]).all()


def test_a_class_without_a_linear_rule_is_learned_from_its_labels():
    def ring(count, seed):
        """The class's patches lie at the centre, and all others round it."""
        rng, has = np.random.default_rng(seed), np.arange(count) % 2 == 0
        around = [normalize(rng.normal(size=(30, 6))) * 4 for _ in has]
        marks = [rng.normal(np.eye(6)[[int(own)]], 0.02) for own in has]
        return list(map(np.vstack, zip(around, marks, strict=True))), has[:, None]

    train, test = ring(60, 0), ring(60, 1)
    assert PatchProbe().fit(*train).score(*test) < 0.75
    assert Exemplars(n_candidates=3000).fit(*train).score(*test) > 0.95


def test_struck_patches_are_never_kept():
    bags, labels = marked_bags(40)
    struck = [{0: np.arange(len(bag)) % 2 == 0} for bag in bags]
    model = Exemplars().fit(bags, labels, struck=struck)
    assert set(model.class_patches(0).patches % 2) == {1}
    assert set(model.class_patches(1).patches % 2) == {0, 1}


def test_a_sample_of_a_large_set_serves_as_well(monkeypatch):
    (bags, labels), test = marked_bags(300, noise=0.8), marked_bags(300, 1, noise=0.8)
    whole = Exemplars().fit(bags, labels)
    monkeypatch.setattr(exemplars, "MOST_DOUBTFUL", 50)
    sampled = Exemplars().fit(bags, labels)
    assert 0.8 < whole.score(*test) < sampled.score(*test) + 0.03
    means = [model.decision_function(test[0]).mean() for model in (whole, sampled)]
    assert means[0] == pytest.approx(means[1], abs=0.15)


def test_blank_images_teach_nothing_and_break_nothing():
    bags, labels = marked_bags(24)
    with pytest.warns(EmptyClassWarning):
        blank = Exemplars().fit([np.zeros((i + 1, 16)) for i in range(24)], labels)
    assert not blank.decision_function(bags).any()


@pytest.mark.parametrize("name", ["n_patches", "n_candidates", "n_components", "l2"])
def test_a_bad_setting_is_named(name, planted):
    with pytest.raises(ValueError, match=name):
        Exemplars(**{name: 0}).fit(*planted)


def pooled(scores, top):
    if top is None:
        return np.log(np.exp(2 * scores.astype(float)).mean(axis=0)) / 2
    return np.sort(scores, axis=0)[-top:].mean(axis=0)


@pytest.mark.parametrize("top", [None, 4])
def test_the_probes_log_odds_pool_its_highest_patches(top):
    bags, labels = marked_bags(30)
    probe = PatchProbe(top=top).fit(bags, labels)
    expected = [pooled(bag @ probe.coef_.T, top) for bag in bags]
    assert probe.decision_function(bags) == pytest.approx(expected + probe.intercept_, abs=1e-4)


@pytest.mark.parametrize("top", [None, 3])
def test_the_probes_gradient_is_that_of_finite_differences(top):
    bags, labels = marked_bags(6)
    known, statistics = np.arange(18).reshape(6, 3) % 4 > 0, PatchStatistics.of(np.vstack(bags))
    parameters = np.random.default_rng(0).normal(0, 0.2, (3, 17))

    def loss(flat):
        weights = flat.reshape(3, 17)
        standard = [(bag - np.vstack(bags).mean(axis=0)) / statistics.deviations for bag in bags]
        tops = [pooled(bag @ weights[:, :-1].T, top) for bag in standard]
        log_odds = tops + weights[:, -1]
        return np.sum(known * (np.logaddexp(0, log_odds) - labels * log_odds)) / 6

    problem = ProbeProblem(bags, labels, known, [{}] * 6, statistics, top)
    gradient = problem.gradient(parameters, np.arange(6))
    assert gradient.ravel() == pytest.approx(approx_fprime(parameters.ravel(), loss), abs=1e-4)


@pytest.mark.parametrize("trusts_lone", [False, True])
def test_in_its_own_group_a_patch_gets_the_match_of_its_fellows(trusts_lone):
    distances = np.array([[0, 1, 2, 5], [4, 3, 6, 0.0]])
    has = np.array([True, True, True, False])
    shortlist = Shortlist.of(
        ClassPatches(np.eye(2), np.array([0, 3]), np.zeros(2, int), np.zeros(2), np.zeros(2)),
        distances,
        counts_for=has[[0, 3]],
        yeses=has,
        noes=~has,
        is_apart=distances > 0,
        is_typical=np.ones(4, bool),
        trusts_lone=trusts_lone,
    )
    assert shortlist.candidates.typical == pytest.approx([0.6 * 1, 0.6 * 3])
    expected = np.exp(-distances / [[0.6], [1.8]])
    expected[0, 0] = expected[0, 1:3].mean()
    expected[1, 3] = 1 if trusts_lone else expected[1, :3].mean()  # The only image without it.
    assert shortlist.matches == pytest.approx(expected)
