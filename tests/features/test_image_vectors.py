import colorsys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from c2i.features import ImageVectors
from c2i.features.image_vectors import ColourHistograms, Gist, SoftWords


def test_colour_histograms_count_pixels():
    pixels = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    rgb, _, hsv = ColourHistograms().transform([pixels]).reshape(3, -1) * 400
    colours = pixels.reshape(-1, 3) / 255
    for found, values in (rgb, colours), (hsv, [colorsys.rgb_to_hsv(*c) for c in colours]):
        expected, _ = np.histogramdd(np.array(values), 8, [(0, 1)] * 3)
        assert np.abs(found - expected.ravel()).sum() < 8  # A few lie on a bin's very edge.
    # sRGB red is L 53, a 80, b 67.
    red = ColourHistograms().transform([np.full((2, 2, 3), [255, 0, 0], np.uint8)])
    assert red.reshape(3, 8, 8, 8)[1, 4, 7, 6] == 1


@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (1, 2), (2, 5), (3, 4)])
def test_gist_finds_a_gratings_scale_orientation_and_place(scale, orientation):
    y, x = np.indices((128, 128))
    angle, frequency = np.pi * orientation / 8, 0.3 / 1.85**scale
    wave = np.sin(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    gist = Gist().transform([0.5 + 0.2 * wave * (y < 64)]).reshape(4, 8, 4, 4)
    assert np.unravel_index(gist.argmax(), gist.shape)[:2] == (scale, orientation)
    assert gist[..., 0, :].sum() > 5 * gist[..., 3, :].sum()


def test_soft_words_follow_their_definition():
    bags = list(np.random.default_rng(0).random((3, 30, 8)))
    model, expected = SoftWords(n_words=10).fit(bags), np.zeros(10)
    for similarity in 1 - cdist(bags[0], model.words_, "cosine"):
        for rank, word in enumerate(np.argsort(-similarity)[:4]):
            expected[word] += similarity[word] / 2**rank
    assert_allclose(model.transform(bags)[0], expected / expected.sum(), rtol=1e-5)


def test_blocks_count_alike_and_a_vector_depends_on_no_other_test_image(scenes):
    extractor = ImageVectors(n_components=4)
    train = extractor.fit_transform(scenes[:40])
    assert_allclose(train.var(axis=0, ddof=1).reshape(5, 4).mean(axis=1), 1)
    assert_allclose(extractor.transform(scenes[45]), extractor.transform(scenes[40:])[[5]])


def test_blank_and_tiny_images_give_finite_vectors():
    images = [np.zeros((1, 1), np.uint8), np.full((30, 300), 255, np.uint8)]
    vectors = ImageVectors().fit(images).transform(images)
    assert np.isfinite(vectors).all()
    assert not np.allclose(*vectors)
