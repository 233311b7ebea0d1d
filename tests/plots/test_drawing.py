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


@pytest.mark.parametrize("show", [Picture.flattened, drawn])
def test_a_regions_outline_follows_its_mask(photo, show):
    image = show(photo.outlined([Outline(BOX, mask=np.array([[True, False], [True, True]]))]))
    is_red = np.abs(np.asarray(image, int) - ImageColor.getrgb(RED)).sum(axis=2) < 90

    def is_lined(x, y):
        x, y = (round(value * image.width / 800) for value in (x, y))
        return is_red[y - 3 : y + 4, x - 3 : x + 4].any()

    round_the_mask = [(450, 100), (500, 150), (550, 200), (600, 250), (500, 300), (400, 200)]
    assert all(is_lined(*point) for point in round_the_mask)
    assert not any(is_lined(*point) for point in [(560, 100), (600, 140), (450, 200), (500, 250)])


def test_a_map_leaves_the_evidence_as_it_is_and_fades_the_rest(photo):
    heat = np.repeat([[-1.0, 0, 0, 0, 1, 1, 0, 0]], 4, axis=1)
    pixels = photo.under_heat(heat).pixels.astype(int)
    assert pixels[50, 125].tolist() == list(GREEN)
    assert pixels[50, 5].tolist() == [0, 0, 0]
    assert pixels[50, 60].min() > 100
    redness = pixels[0, :, 0] - pixels[0, :, 2]
    assert abs(redness.argmin() - 25) < 5  # The contours lie at the edges of the evidence.
    assert abs(redness.argmax() - 100) < 5
    weaker = photo.under_heat(heat, heat_scale(heat, 8 * heat)).pixels[50, 125]
    assert weaker[0] > 50
