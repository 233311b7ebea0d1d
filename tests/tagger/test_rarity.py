"""What unlabelled photos do to a tagger's thresholds and probabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import f1_score, precision_recall_curve

from c2i import Collection, Tagger
from c2i.cli.training import summary
from c2i.features import Classic
from c2i.tagger.calibration import calibrate, probabilities
from c2i.tagger.rarity import TOO_MANY, as_labelled, for_library, unlabelled_sample


def drawn(count, share, seed):
    labels = np.c_[np.arange(count) < share * count]
    return np.random.default_rng(seed).normal(3.0 * labels), labels


def calibrations(library, count=200, share=0.5):
    scores, labels = drawn(count, share, 0)
    known = np.ones_like(labels)
    plain = calibrate(scores, labels, known, np.arange(count), ["cat"])
    return plain, for_library(plain, scores, labels, known, library)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5])
def test_the_threshold_is_nearly_the_best_for_the_library(share):
    plain, table = calibrations(drawn(5000, share, 1)[0])
    new, truth = drawn(20_000, share, 2)
    precision, recall, _ = precision_recall_curve(truth, new)
    best = np.max(2 * precision * recall / (precision + recall))
    likely, row = probabilities(table, new), table.loc["cat"]
    assert f1_score(truth, likely >= row["threshold"]) > best - 0.04
    # The estimate takes the negatives above the cut with a recall of 0.6 for positives.
    bound = share + (1 - share) * norm.sf(norm(3).isf(0.6)) / 0.6
    assert row["unlabelled_estimate"] == pytest.approx(bound, rel=0.15)
    assert likely.mean() == pytest.approx(share, rel=0.3)
    scores, labels = drawn(200, 0.5, 0)
    is_tagged = probabilities(table, scores) >= row["threshold"]
    assert row["precision"] == pytest.approx(labels[is_tagged].mean())  # Of the labelled photos.
    columns = ["threshold", "intercept"]
    pd.testing.assert_frame_equal(as_labelled(table)[columns], plain[columns])


def test_a_library_without_the_class_gets_hardly_a_tag():
    library, _ = drawn(1000, 0, 1)
    plain, table = (
        probabilities(t, library) >= t["threshold"].item() for t in calibrations(library)
    )
    assert table.sum() <= 10 < 40 < plain.sum()


def test_a_few_unlabelled_photos_change_nothing():
    pd.testing.assert_frame_equal(*calibrations(drawn(49, 0, 1)[0]))


@pytest.mark.parametrize(("count", "share", "flood"), [(200, 0.1, 0.4), (12, 0.5, 0.9)])
def test_a_flood_is_named(count, share, flood):
    with pytest.warns(UserWarning, match=r"make plausible: cat \(\d\d%\)"):
        _, table = calibrations(drawn(600, flood, 1)[0], count, share)
    assert table.loc["cat", "flag"] == TOO_MANY


@pytest.mark.filterwarnings("ignore:more of the unlabelled")
def test_a_tagger_learns_the_rarity_from_its_collection_and_saves_it(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("c2i.tagger.rarity.LEAST_UNLABELLED", 10)
    photos = scenes[:]
    photos.labels, photos.known = photos.labels.copy(), photos.known.copy()
    photos.labels[40:] = photos.known[40:] = False
    tagger = Tagger(features="classic", model="exemplars").fit(photos)
    assert tagger.paths_ == list(photos.paths[:40])

    quality = tagger.quality().dropna(subset="threshold")
    tags = tagger.tag(photos.paths[40:])
    shares = [np.mean([name in own for own in tags]) for name in quality.index]
    assert len(shares) > 3
    assert quality["unlabelled_tagged"].tolist() == pytest.approx(shares)
    assert "unlabelled tagged" in summary(tagger, photos)
    assert quality["unchecked"].all()

    tagger.save(tmp_path / "model.c2i")
    loaded = Tagger.load(tmp_path / "model.c2i")
    pd.testing.assert_frame_equal(loaded.quality(), tagger.quality())
    pd.testing.assert_frame_equal(loaded.doubtful_labels(), tagger.doubtful_labels())
    assert loaded.tag(photos.paths[40:]) == tags


def test_a_group_of_unlabelled_photos_counts_once_and_the_loss_is_named(scenes):
    known = np.c_[np.arange(60) < 2]
    groups = np.r_[0, 1, [1] * 28, [2] * 29, 3]
    photos = Collection(scenes.paths, ["a"], known, known=known, groups=groups)
    with pytest.warns(UserWarning, match="only 2 of the 58 unlabelled photos"):
        assert unlabelled_sample(photos, Classic()) == [scenes.paths[30], scenes.paths[59]]
