from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space

from c2i import Tagger
from c2i.tagger.explanation import Canvas

CANVAS = Canvas((300, 400), (0, 0, 400, 300), 400)


@pytest.mark.parametrize("corner", [(0, 0), (380, 280), (190, 0), (0, 140), (20, 30)])
def test_a_match_is_as_hot_at_the_border_as_in_the_middle(corner):
    middle, border = (
        CANVAS.spread(np.array([[x, y, x + 20, y + 20]]), np.array([2.0]))
        for x, y in ((190, 140), corner)
    )
    assert border.max() == pytest.approx(middle.max(), rel=0.001)
    assert border.sum() == pytest.approx(2)
    assert np.hypot(*np.subtract(divmod(border.argmax(), 400)[::-1], corner) - 10) < 2


def test_a_narrow_photo_keeps_its_sum():
    heat = Canvas((20, 900), (0, 0, 900, 20), 900).spread(np.array([[0, 0, 9, 9]]), np.ones(1))
    assert heat.sum() == pytest.approx(1)


def test_equal_patches_give_a_flat_dense_map_inside_the_margins():
    corners = 20 * np.array(list(np.ndindex(15, 15))) + (100, 0)
    canvas = replace(CANVAS, region=(100, 0, 400, 300))
    flat = canvas.interpolate(np.c_[corners, corners + 20], np.full(len(corners), 3.0))
    assert_allclose(flat[:, 100:], 3)
    assert not flat[:, :100].any()


def test_an_explanation_knows_its_verdict_and_its_shares(tagger, scenes):
    for path, tags in zip(scenes.paths[:8], tagger.tag(scenes[:8]), strict=True):
        explanation = tagger.explain(path, "cat")
        assert explanation.is_tagged == ("cat" in tags)
    assert explanation.threshold == tagger.quality()["threshold"]["cat"]
    matches = [replace(explanation.matches[0], contribution=c) for c in (5, 3, 2, -1, -3)]
    made_up = replace(explanation, matches=matches)
    assert (made_up.share_for(2), made_up.share_against(1)) == (0.8, 0.75)
    assert np.isnan(replace(explanation, matches=[]).share_for())
    assert not replace(explanation, matches=[]).heatmap.any()


def test_the_dense_map_follows_its_definition(tagger, scenes):
    model, (image,) = tagger.model_, tagger.features_.patches(scenes[0])
    kept = model.class_patches(tagger.classes_.index("cat"))
    ours, theirs = (
        (x - model.origin_) @ model.axes_ for x in (kept.descriptors, image.descriptors)
    )
    values = [kept.weights @ np.exp(-((ours - p) ** 2).sum(axis=1) / kept.typical) for p in theirs]
    expected = Canvas(image.shape, image.region, 999).interpolate(image.boxes, np.array(values))
    assert_allclose(tagger.explain(scenes.paths[0], "cat").dense_map(), expected, atol=1e-4)


def test_with_exemplars_a_patch_at_right_angles_resembles_nothing(scenes):
    model = Tagger(features="classic", model="exemplars", calibrate=False).fit(scenes[:30]).model_
    kept = model.class_patches(0)
    across = null_space((kept.descriptors - model.origin_) @ model.axes_)[:, 0]
    unrelated = model.origin_ + across @ np.linalg.pinv(model.axes_)
    values = model.kept_.resemblance(np.array([unrelated, kept.descriptors[0]]), 0)
    assert abs(values[0]) < 1e-3 < 0.1 < values[1]
