import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import f1_score, precision_score, recall_score

from c2i.tagger.calibration import CHANCE, TOO_RARE, calibrate, probabilities, quality
from c2i_core.scoring import average_precision, calibration_error, reliability


def calibrated(scores, labels, groups=None):
    scores, labels = (np.reshape(values, (len(values), -1)) for values in (scores, labels))
    groups = np.arange(len(scores)) if groups is None else groups
    return calibrate(scores, labels, np.ones_like(labels), groups, range(scores.shape[1]))


def test_known_log_odds_are_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=20_000)
    row = calibrated(100 * scores, rng.random(20_000) < expit(2 * scores - 1)).iloc[0]
    assert (100 * row["slope"], row["intercept"]) == pytest.approx((2, -1), abs=0.07)


def test_the_threshold_has_the_best_f1_and_the_stated_precision_and_recall():
    rng = np.random.default_rng(0)
    labels = rng.random(80) < 0.3
    scores = (2 * labels + rng.normal(size=80)).round(1)
    table = calibrated(scores, labels)
    given = probabilities(table, scores[:, None])[:, 0] >= table["threshold"][0]
    assert f1_score(labels, given) == max(f1_score(labels, scores >= cut) for cut in scores)
    assert table["precision"][0] == pytest.approx(precision_score(labels, given))
    assert table["recall"][0] == pytest.approx(recall_score(labels, given))


def test_repeats_make_neither_luck_a_signal_nor_a_rare_class_common():
    rng = np.random.default_rng(0)
    labels, scores = rng.random((40, 200)) < 0.5, rng.normal(size=(40, 200))
    labels[:, 0] = scores[:, 0] >= np.sort(scores[:, 0])[-4]
    table = calibrated(scores.repeat(5, axis=0), labels.repeat(5, axis=0), np.arange(200) // 5)
    assert table["flag"][0] == TOO_RARE
    assert (table["flag"][1:] == CHANCE).mean() > 0.96


def test_a_burst_of_empty_photos_leaves_the_others_their_worth():
    labels, groups = np.arange(600) < 20, np.minimum(np.arange(600), 100)
    scores = 6 * labels + np.random.default_rng(0).normal(size=101)[groups]
    table = calibrated(scores, labels, groups)
    assert table["flag"][0] == ""
    assert probabilities(table, np.array([[6.0]])) > 0.85


def test_a_few_large_sites_are_not_mistaken_for_a_few_photos():
    rng = np.random.default_rng(0)
    labels = rng.random(300) < 0.3
    assert calibrated(labels + rng.normal(size=300), labels, np.arange(300) % 3)["flag"][0] == ""


def test_reliability_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    given, known = rng.random((300, 4)), rng.random((300, 4)) < 0.8
    labels = rng.random((300, 4)) < given**2
    observed, predicted = calibration_curve(labels[known], given[known], n_bins=10)
    curve = reliability(labels, given, known)
    assert np.allclose([curve.observed, curve.predicted], [observed, predicted])
    assert calibration_error([[1], [0], [0], [0]], [[1.0], [1.0], [0.0], [0.0]]) == 0.25
    with pytest.raises(ValueError, match="from 0 to 1"):
        calibration_error(labels, given + 1)


def test_intervals_are_the_exact_binomial_ones_and_repeats_do_not_narrow_them():
    rng = np.random.default_rng(0)
    labels = np.arange(40) < 12
    scores = 2 * labels + rng.normal(size=40)
    table = calibrated(scores, labels)
    given = probabilities(table, scores[:, None])[:, 0] >= table["threshold"][0]
    repeated = calibrated(scores.repeat(5), labels.repeat(5), np.arange(200) // 5)
    for name, trials in ("precision", given.sum()), ("recall", 12):
        expected = binomtest((given & labels).sum(), trials).proportion_ci()
        for found in quality(table), quality(repeated):
            assert found.loc[0, [f"{name}_low", f"{name}_high"]].tolist() == pytest.approx(expected)


def test_intervals_cover_what_new_photos_get_even_with_few_labels():
    rng = np.random.default_rng(0)
    labels = np.tile(np.c_[np.arange(32) < 8], 100)
    table = calibrated(2.5 * labels + rng.normal(size=labels.shape), labels).dropna()
    new_labels = np.tile(np.c_[np.arange(8000) < 2000], len(table))
    new_scores = 2.5 * new_labels + rng.normal(size=new_labels.shape)
    given, stated = (
        probabilities(table, new_scores) >= table["threshold"].to_numpy(),
        quality(table),
    )
    real = {
        "precision": (given & new_labels).sum(axis=0) / given.sum(axis=0),
        "recall": (given & new_labels).sum(axis=0) / 2000,
        "average_precision": average_precision(new_labels, new_scores),
    }
    for name, values in real.items():
        assert (
            np.mean((stated[f"{name}_low"] <= values) & (values <= stated[f"{name}_high"])) > 0.93
        )
