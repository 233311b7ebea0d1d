"""A mark lies on the same pixels of a photo, at any size and wherever the picture goes."""

import numpy as np
import pytest
from PIL import Image, ImageColor

from c2i.plots.drawing import TILE_SIDE, Outline, Picture, heat_scale
from c2i.plots.figure import DPI, RED, Figure, bare

BOX, GREEN = (400, 100, 600, 300), (0, 200, 0)


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """Black but for a green `BOX`, and loaded at a quarter of its 800 × 400 pixels."""
    image, path = Image.new("RGB", (800, 400)), tmp_path_factory.mktemp("drawing") / "photo.png"
    image.paste(GREEN, BOX)
    image.save(path)
    return Picture.of_photo(path, 200)


def box_of(image, colour):
    y, x = np.nonzero(np.abs(np.asarray(image, int) - colour).sum(axis=2) < 90)
    return np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])


def drawn(picture):
    figure = Figure(1, 2, by_hand=True)
    picture.draw(bare(figure.place(0, 0, 2, 1)))
    return figure.rendered()


def placed(picture):
    figure = Figure(2, 3, by_hand=True)
    picture.place(figure.canvas_at(0, 0, 3, 2), 1, 0.5, 2)
    return figure.rendered()


@pytest.mark.parametrize(
    ("show", "scale", "corner"),
    [
        (Picture.flattened, 1 / 4, (0, 0)),
        (Picture.tile, TILE_SIDE / 800, (0, TILE_SIDE / 4)),
        (drawn, 2 * DPI / 800, (0, 0)),
        (placed, 2 * DPI / 800, (DPI, DPI / 2)),
    ],
)
def test_an_outline_goes_round_its_box(photo, show, scale, corner):
    expected = scale * np.array(BOX) + np.tile(corner, 2)
    assert box_of(show(photo), GREEN) == pytest.approx(expected, abs=1.5)
    outlined = show(photo.outlined([Outline(BOX)]))
    assert box_of(outlined, ImageColor.getrgb(RED)) == pytest.approx(expected, abs=4)


def test_a_patch_lies_in_the_middle_of_its_context(photo):
    assert np.all(np.asarray(photo.patch(BOX, RED, context=0).tile())[8:-8, 8:-8] == GREEN)
    tile, expected = photo.patch(BOX, RED, context=0.5).tile(), [32, 32, 96, 96]
    assert box_of(tile, GREEN) == pytest.approx(expected, abs=2)
    assert box_of(tile, ImageColor.getrgb(RED)) == pytest.approx(expected, abs=3)


def test_heat_is_red_for_and_blue_against_and_clear_at_zero(photo):
    heat = np.repeat([[-1.0, 0, 1]], 4, axis=1)
    against, neutral, in_favour = photo.under_heat(heat).pixels[0, [10, 90, 190]].tolist()
    assert against[2] > 200 > 20 > against[0]
    assert in_favour[0] > 200 > 20 > in_favour[2]
    assert neutral == [82] * 3  # Black, made pale.
    weaker = photo.under_heat(heat, heat_scale(heat, 4 * heat)).pixels[0, 190]
    assert weaker[0] < in_favour[0]
    assert np.all(photo.under_heat(0 * heat).pixels[0] == 82)
