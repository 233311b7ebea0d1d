"""A user's extractor and match function, through public names only."""

import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from c2i import Tagger
from c2i.features import DenseSIFT, PatchExtractor
from c2i.models import Evidence
from tests.command_line import c2i


class Tiles(PatchExtractor):
    def __init__(self, side=20):
        self.side = side

    def describe(self, pixels):
        side, (height, width, _) = self.side, pixels.shape
        corners = [
            (x, y) for y in range(0, height - side, side) for x in range(0, width - side, side)
        ]
        tiles = [pixels[y : y + side, x : x + side] / 255 for x, y in corners]
        descriptors = [np.r_[tile.mean(axis=(0, 1)), tile.std(axis=(0, 1))] for tile in tiles]
        return descriptors, [(x, y, x + side, y + side) for x, y in corners]


class Inverted(Tiles):
    def describe(self, pixels):
        return super().describe(255 - pixels)


def cauchy(distances, scales):
    return 1 / (1 + distances / scales)


@pytest.fixture(scope="module")
def own(scenes, tmp_path_factory):
    tagger = Tagger(features=Tiles(), model=Evidence(match_function=cauchy)).fit(scenes[:45])
    tagger.save(path := tmp_path_factory.mktemp("own") / "model.c2i")
    return tagger, path


def test_a_tagger_with_own_code_learns_explains_and_loads(own, scenes, tmp_path):
    (before, path), new = own, scenes[45:]
    assert before.evaluate(new).map > 0.7
    after = Tagger.load(path, features=Tiles(), match_function=cauchy)
    assert after.probabilities(new).equals(before.probabilities(new))
    explanation = after.explain(new.paths[0], "cat")
    assert explanation.score == pytest.approx(after.scores(new)["cat"].iloc[0], abs=1e-4)
    assert all(np.mod(match.box, 20).sum() == 0 for match in explanation.matches)
    after.save(tmp_path / "again.c2i")
    assert (tmp_path / "again.c2i").read_bytes() == path.read_bytes()
    assert after.fit(scenes[:45]).scores(new).equals(before.scores(new))
    with zipfile.ZipFile(path) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy", "jpg"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"match_function": cauchy}, r"trained with Tiles\(\).*load\(path, features="),
        ({"features": Tiles()}, r"match function cauchy.*load\(path, match_function="),
        ({"features": Tiles(21), "match_function": cauchy}, r"otherwise than Tiles\(side=21\)"),
        ({"features": Inverted(), "match_function": cauchy}, "otherwise than Inverted"),
        ({"features": Tiles, "match_function": cauchy}, "must be an instance"),
        ({"features": Tiles(), "match_function": np.minimum}, "gave other values"),
    ],
)
def test_missing_or_other_code_is_refused(own, given, message):
    with pytest.raises(ValueError, match=message):
        Tagger.load(own[1], **given)


def test_a_command_says_why_it_cannot_open_such_a_model(own, scenes, tmp_path):
    result = c2i("tag", own[1], scenes.paths[0], "--out", tmp_path / "tags.csv")
    assert result.exit_code == 1
    assert "Open it in Python" in result.output


def test_code_that_a_model_was_not_trained_with_is_refused(tagger, tmp_path):
    tagger.save(tmp_path / "model.c2i")
    with pytest.raises(ValueError, match="not trained with your own features"):
        Tagger.load(tmp_path / "model.c2i", features=Tiles())


def test_own_patches_can_be_the_words_of_the_annotator(scenes, tmp_path):
    tagger = Tagger(features=Tiles(), model="cml", calibrate=False).fit(scenes[:20])
    tagger.save(tmp_path / "model.c2i")
    loaded = Tagger.load(tmp_path / "model.c2i", features=Tiles())
    assert tagger.features_.words_.words_.shape[1] == 6
    assert_array_equal(loaded.scores(scenes[20:24]), tagger.scores(scenes[20:24]))


def test_a_subclass_of_dense_sift_is_not_rounded_to_bytes(scenes):
    class RootSIFT(DenseSIFT):
        def describe(self, pixels):
            descriptors, boxes = super().describe(pixels)
            return np.sqrt(descriptors), boxes

    (root,), (plain,) = (kind().transform(scenes[:1]) for kind in (RootSIFT, DenseSIFT))
    assert_allclose(root, np.sqrt(plain))


@pytest.mark.parametrize(
    ("described", "message"),
    [
        (np.ones((3, 4)), "must return two things"),
        ((np.ones(4), [(0, 0, 1, 1)]), "descriptors of Faulty.describe must be a patches × d"),
        (([[np.nan]], [(0, 0, 1, 1)]), "holds NaN"),
        ((np.ones((2, 4)), [(0, 0, 1, 1)]), "gave 2 descriptors, but boxes"),
        ((np.ones((1, 4)), [(50, 50, 20, 20)]), "not left, top, right, bottom"),
    ],
)
def test_a_faulty_extractor_is_named(scenes, described, message):
    class Faulty(PatchExtractor):
        def describe(self, pixels):
            return described

    with pytest.raises(ValueError, match=message):
        Faulty().transform(scenes[:1])
