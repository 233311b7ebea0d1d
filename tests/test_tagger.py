import numpy as np
import pytest

from c2i_core import Collection, Tagger
from c2i_core.features import DenseSIFT
from c2i_core.models import LC2IL1
from c2i_core.models.base import EmptyClassWarning


def descriptor_at(path, box):
    (patches,) = DenseSIFT().patches([path])
    return patches.descriptors[patches.boxes.tolist().index(list(box))]


@pytest.mark.parametrize(
    "model", ["i2c", "c2i", "lc2i-l1", "lc2i-l1-fs", LC2IL1(patches_per_image=30)]
)
def test_an_explanation_adds_up_and_points_at_the_real_patches(scenes, model):
    train, path = scenes[1:40], scenes.paths[0]
    train.known[:3] = train.labels[:3] = False
    tagger = Tagger(features="sift", model=model).fit(train)
    score, explanation = tagger.scores([path]).loc[str(path), "cat"], tagger.explain(path, "cat")
    contributions = [match.contribution for match in explanation.matches]
    assert explanation.bias + sum(contributions) == pytest.approx(score)
    assert explanation.bias + explanation.heatmap.sum() == pytest.approx(score)
    assert explanation.heatmap.shape == (154, 204)
    assert contributions == sorted(contributions, reverse=True)
    for match in explanation.matches[:3]:
        difference = descriptor_at(path, match.box) - descriptor_at(match.source, match.source_box)
        assert difference @ difference == match.distance
        assert "cat" in train.regions(train.paths.index(match.source))


def test_a_class_that_cannot_be_learned_is_named(scenes):
    labels = np.c_[scenes.labels[:20, 0], np.ones(20)]
    with pytest.warns(EmptyClassWarning, match="everywhere"):
        tagger = Tagger().fit(Collection(scenes.paths[:20], ["brick", "everywhere"], labels))
    assert tagger.explain(scenes.paths[30], "everywhere").matches == []
    assert tagger.scores([]).shape == (0, 2)
    with pytest.raises(ValueError, match="the classes are brick, everywhere"):
        tagger.explain(scenes.paths[0], "dog")


def test_an_unknown_model_lists_the_choices(scenes):
    with pytest.raises(ValueError, match="model must be one of i2c, c2i"):
        Tagger(model="lc2i").fit(scenes)
