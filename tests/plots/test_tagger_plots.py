from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from c2i import Tagger
from c2i.models import Exemplars
from c2i.photos.collection import with_classes
from c2i.plots import explanation_figure, map_figure, patches_figure
from c2i.plots.drawing import Picture
from c2i.plots.evidence_maps import EvidenceMap
from tests.command_line import c2i


@pytest.fixture(scope="module")
def explanation(tagger, scenes):
    return tagger.explain(scenes.paths[0], "cat")


def test_a_region_that_counts_both_for_and_against_shows_all_its_marks(explanation):
    shared, apart = (10, 10, 30, 30), (50, 50, 70, 70)
    matches = [
        replace(explanation.matches[0], contribution=contribution, box=box)
        for contribution, box in [(0.3, shared), (0.2, apart), (0.1, shared), (-0.1, shared)]
    ]
    photo = explanation_figure(replace(explanation, matches=matches)).get_axes()[0]
    marks = {text.get_position(): text.get_text() for text in photo.texts}
    assert marks == {(10, 10): "1,3,a", (50, 50): "2"}


@pytest.mark.parametrize(
    ("probability", "threshold", "words"),
    [
        (0.9, 0.4, ": tagged, since its probability 0.90 reaches the threshold 0.40"),
        (0.399, 0.4, ": not tagged, since its probability 0.399 is below the threshold 0.400"),
        (0.9, None, ": not tagged, as the class has no threshold"),
    ],
)
def test_the_figure_says_whether_the_tag_was_given(explanation, probability, threshold, words):
    changed = replace(explanation, probability=probability, threshold=threshold, matches=[])
    assert words in explanation_figure(changed).get_suptitle()


def test_the_figure_shows_as_many_pairs_as_asked_and_their_share(explanation):
    panel = explanation_figure(explanation, pairs=7).subfigs[1].subfigs[0]
    assert f"7 matches, with {explanation.share_for(7):.0%}" in panel.get_suptitle()
    assert sum(bool(ax.images) for ax in panel.axes) == 14


def test_figures_have_the_chosen_width_and_no_type_3_font(tagger, explanation, tmp_path):
    for figure in (
        explanation_figure(explanation, dense=True, width=7),
        map_figure(explanation, width=7),
        patches_figure(tagger.kept_patches("cat")[:3], width=7),
    ):
        figure.savefig(tmp_path / "figure.pdf")
        content = (tmp_path / "figure.pdf").read_bytes()
        assert b"/MediaBox [ 0 0 504 " in content
        assert b"/FontFile2" in content
        assert b"/Type3" not in content
    with pytest.raises(ValueError, match="in inches"):
        map_figure(explanation, width=600)


def test_the_colour_bar_is_in_the_units_of_the_score(explanation):
    photo, bar = map_figure(explanation).axes
    shown = EvidenceMap.of(explanation).values
    heated = Picture.of_photo(explanation.path).under_heat(shown)
    assert np.array_equal(photo.images[0].get_array(), heated.pixels)
    assert 100 * shown.mean() == pytest.approx(explanation.score - explanation.bias)
    assert bar.get_ylim()[1] == pytest.approx(np.abs(shown).max())


def test_the_commands_draw_the_map_alone_and_the_sheet(scenes, tmp_path):
    tagger = Tagger(features="classic", model=Exemplars(n_patches=3), calibrate=False)
    tagger.fit(with_classes(scenes[:24], [scenes.classes.index("cat")]))
    tagger.save(model := tmp_path / "model.c2i")
    options = "--map-only", "--dense", "--width", 3
    c2i("explain", model, scenes.paths[0], "cat", *options, "--out", tmp_path / "map.png")
    c2i("patches", model, "cat", "--width", 4, "--out", tmp_path / "sheet.png")
    for name, width in ("map.png", 900), ("sheet.png", 1200):
        with Image.open(tmp_path / name) as picture:
            assert picture.width == width
