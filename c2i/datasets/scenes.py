"""The synthetic data set "scenes": seeded collages of the free photographs in scikit-image.

A scene is a patch of ground over clutter, with objects pasted on top. Every instance of a class
is cut from the same photograph, so the task is far easier than real object recognition.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage import data

from c2i.photos.collection import Collection, Regions
from c2i.photos.decoding import opened
from c2i.runtime.cache import cache_folder, private_cache_folder
from c2i.runtime.files import replacing
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import check_count, digest

WIDTH, HEIGHT = 204, 154
_REVISION = 1  # Raise it when the pictures change, to retire cached ones.
_LEAST_VISIBLE = 400  # Pixels. A class that shows less is not a label.


@dataclass(frozen=True)
class Cutout:
    photograph: str  # A function of skimage.data.
    centre: tuple[int, int]
    side: int
    tint: str | None = None  # Colours a grey photograph.


GROUNDS = {
    "brick": Cutout("brick", (256, 256), 300, "#e8a080"),
    "grass": Cutout("grass", (256, 256), 260, "#b0e080"),
    "gravel": Cutout("gravel", (256, 256), 260, "#e0dccf"),
    "stars": Cutout("hubble_deep_field", (500, 436), 480),
}
OBJECTS = {
    "astronaut": Cutout("astronaut", (222, 130), 200),
    "cat": Cutout("cat", (235, 155), 240),
    "coffee": Cutout("coffee", (300, 190), 310),
    "coins": Cutout("coins", (190, 160), 190, "#ffe090"),
    "photographer": Cutout("camera", (235, 180), 240, "white"),
    "rocket": Cutout("rocket", (322, 280), 230),
}
CLUTTER = (
    Cutout("immunohistochemistry", (256, 256), 260),
    Cutout("retina", (700, 700), 520),
    Cutout("coffee", (510, 310), 90),
    Cutout("camera", (420, 420), 100, "#c0d8e8"),
)
# What makes labels co-occur: these objects are more likely on this ground.
COMPANIONS = {
    "brick": ("coffee", "coins"),
    "grass": ("cat", "photographer"),
    "gravel": ("photographer", "coins"),
    "stars": ("astronaut", "rocket"),
}
CLASSES = [*GROUNDS, *OBJECTS]


def make_scenes(*, n_images: int = 240, random_state: int = 0) -> Collection:
    """Draw the scenes into the cache, or find them there."""
    check_count(n_images, "n_images")
    check_count(random_state, "random_state", least=0)
    folder = private_cache_folder() / "scenes" / digest(_REVISION, int(random_state))
    paths = [folder / f"scene-{i:04}.png" for i in range(n_images)]

    def labels_of(i: int) -> list[bool]:
        if not (paths[i].exists() and _mask_path(paths[i]).exists()):
            pictures = _draw(np.random.default_rng([random_state, i]))
            for picture, path in zip(pictures, (paths[i], _mask_path(paths[i])), strict=True):
                with replacing(path) as partial:
                    picture.save(partial, "PNG", compress_level=1)
        regions = _read_regions(paths[i])
        return [name in regions for name in CLASSES]

    labels = parallel_map(labels_of, range(n_images), "Scenes")
    return Collection(paths, CLASSES, labels, regions=_read_regions, name="scenes (synthetic)")


def _mask_path(image: Path) -> Path:
    return image.parent / "masks" / image.name


def _read_regions(image: Path) -> Regions:
    with opened(_mask_path(image)) as file:
        numbers = np.asarray(file)
    regions = {name: numbers == number for number, name in enumerate(CLASSES, 1)}
    return {name: mask for name, mask in regions.items() if mask.sum() >= _LEAST_VISIBLE}


def _draw(rng: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """One scene, and its map of class numbers, where 0 is clutter."""
    scene = _view(CLUTTER[rng.integers(len(CLUTTER))], (WIDTH, HEIGHT), 180, rng)
    numbers = Image.new("L", scene.size)

    def paste(name: str, layer: Image.Image, outline: Image.Image, corner: tuple[int, int]) -> None:
        scene.paste(layer, corner, outline)
        numbers.paste(CLASSES.index(name) + 1, corner, outline)

    ground = str(rng.choice(list(GROUNDS)))
    left, right = rng.uniform(0.25, 0.7, 2) * HEIGHT
    outline = Image.new("L", scene.size)
    ImageDraw.Draw(outline).polygon([(0, left), (WIDTH, right), (WIDTH, HEIGHT), (0, HEIGHT)], 255)
    paste(ground, _view(GROUNDS[ground], scene.size, 40, rng), outline, (0, 0))

    odds = np.array([4.0 if name in COMPANIONS[ground] else 1.0 for name in OBJECTS])
    count = rng.choice(4, p=[0.1, 0.35, 0.35, 0.2])
    names = rng.choice(list(OBJECTS), count, replace=False, p=odds / odds.sum())
    for name, slot in zip(names, rng.permutation(3), strict=False):
        width, height = (rng.uniform(52, 92) * rng.uniform(0.9, 1.1, 2)).astype(int).tolist()
        outline = Image.new("L", (width, height))
        ImageDraw.Draw(outline).ellipse([0, 0, width - 1, height - 1], 255)
        x = (slot + rng.uniform(0.3, 0.7)) * WIDTH / 3 - width / 2
        corner = int(x), int(rng.uniform(-8, HEIGHT - height + 8))
        paste(name, _view(OBJECTS[name], outline.size, 30, rng), outline, corner)

    light = rng.uniform(0.75, 1.15) + rng.uniform(-0.25, 0.25) * np.linspace(-1, 1, WIDTH)[:, None]
    pixels = 255 * (np.asarray(scene) / 255) ** rng.uniform(0.7, 1.2) * light
    pixels += rng.normal(0, rng.uniform(2, 12), pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), numbers


def _view(
    cutout: Cutout, size: tuple[int, int], degrees: float, rng: np.random.Generator
) -> Image.Image:
    """A randomly shifted, scaled, turned and mirrored view of a cutout."""
    angle = np.radians(rng.uniform(-degrees, degrees))
    # Sampled at twice the size and then halved, since an affine transform does not smooth.
    scale = cutout.side * rng.uniform(0.7, 1.15) / (2 * max(size))
    turn = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = cutout.centre + rng.uniform(-0.12, 0.12, 2) * cutout.side
    matrix = np.column_stack([turn, centre - turn @ size]).ravel().tolist()
    view = _photograph(cutout).transform(
        (2 * size[0], 2 * size[1]), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )
    return ImageOps.mirror(view.reduce(2)) if rng.random() < 0.5 else view.reduce(2)


@cache
def _photograph(cutout: Cutout) -> Image.Image:
    image = Image.fromarray(getattr(data, cutout.photograph)())
    return ImageOps.colorize(image, "black", cutout.tint) if cutout.tint else image


def are_scenes(source: object) -> bool:
    """Tell whether this is the name "scenes", or a collection or list of only such photos."""
    if isinstance(source, str) and source == "scenes":
        return True
    paths = [source] if isinstance(source, str) else getattr(source, "paths", source)
    folder = cache_folder() / "scenes"
    return isinstance(paths, Iterable) and all(
        isinstance(path, str | Path) and Path(path).is_relative_to(folder) for path in paths
    )
