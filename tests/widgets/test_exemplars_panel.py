import pytest

from c2i import Collection, Tagger, widgets
from c2i.models import Exemplars
from c2i.models.base import EmptyClassWarning


def test_the_slider_shows_each_taggers_patches_and_figures(small_scenes):
    labels = small_scenes.labels[:, [small_scenes.classes.index("cat")] * 2] & [True, False]
    photos = Collection(small_scenes.paths, ["cat", "nothing"], labels)
    with pytest.warns(EmptyClassWarning):
        taggers = {
            n: Tagger(features="classic", model=Exemplars(n_patches=n)).fit(photos[:20])
            for n in (1, 5)
        }
    panel = widgets.exemplars_panel(taggers, photos[20:], "cat")
    picture = panel.picture.value
    assert f"5 patches, MAP is {taggers[5].evaluate(photos[20:]).map:.3f}" in panel.text.value
    panel.update(n_patches=1)
    assert f"1 patch, MAP is {taggers[1].evaluate(photos[20:]).map:.3f}" in panel.text.value
    assert panel.picture.value != picture
    panel.update(label="nothing")
    assert "Nothing was learned" in panel.text.value
