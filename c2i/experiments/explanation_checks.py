"""Tests of a tagger's evidence: whether it lies on the object, and whether it matters."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from PIL import Image

from c2i.features.base import Patches
from c2i.photos.collection import Collection
from c2i.photos.decoding import inside_margins, load_image
from c2i.runtime.parallel import parallel_map
from c2i.tagger import Explanation, Tagger
from c2i.tagger.evaluation import with_classes_of
from c2i_core.arrays import check_number

_MAP_SIDE = 640


def pointing_game(
    tagger: Tagger, photos: Collection, *, tolerance: float = 15, dense: bool = False
) -> pd.DataFrame:
    """Play the pointing game (Zhang et al. 2016) by TorchRay's protocol.

    For each class that a photo has, the map's highest point is a hit if it lies less than
    `tolerance` pixels from a mask or box of that class. Published figures are means over classes,
    which `pointing_game(...)["accuracy"].mean()` gives.

    Args:
        tagger: a fitted tagger.
        photos: labelled photos with masks or boxes. Classes are matched by name.
        tolerance: in the photo's own pixels. 0 asks for a point inside.
        dense: use the dense map in place of the heat map.

    Returns:
        A row per class: its number of `photos`, the `accuracy`, and that of always pointing at
        the `centre`.
    """
    check_number(tolerance, "tolerance")
    if not photos.has_regions:
        raise ValueError(f"the pointing game needs masks or boxes, and {photos.name} has none")
    photos = with_classes_of(photos, tagger.classes_)

    def play(i: int) -> list[tuple[str, bool, bool]]:
        regions = {name.casefold(): mask for name, mask in photos.regions(i).items()}
        rounds = []
        for name in _classes_of(photos, i):
            if (mask := regions.get(name.casefold())) is not None:
                peak = _peak(tagger.explain(photos.paths[i], name), dense=dense)
                centre = mask.shape[0] // 2, mask.shape[1] // 2
                is_hit = peak is not None and _is_near(mask, peak, tolerance)
                rounds.append((name, is_hit, _is_near(mask, centre, tolerance)))
        return rounds

    rounds = _table(play, photos, "Pointing", ["class", "accuracy", "centre"]).groupby("class")
    return rounds.size().to_frame("photos").join(rounds.mean())


def deletion_test(
    tagger: Tagger, photos: Collection, *, share: float = 0.1, dense: bool = False
) -> pd.DataFrame:
    """Hide the hottest pixels of each class that a photo has, and describe and score it anew.

    Hiding anything may lower a score. So the same mask is also tried after a shift by half of the
    photo's height and width, wrapping round. A faithful map loses far more without the shift.

    Args:
        tagger: a fitted tagger.
        photos: labelled photos. Classes are matched by name.
        share: of the pixels inside the margins. They are painted in the photo's mean colour.
        dense: use the dense map in place of the heat map.

    Returns:
        A row per `path` and `class`, with the score of the `whole` photo, with the hottest pixels
        `hidden`, and with the `shifted` mask.
    """
    check_number(share, "share", above_zero=True)
    if share >= 1:
        raise ValueError(f"share must lie below 1, not {share!r}")
    photos = with_classes_of(photos, tagger.classes_)

    def delete(i: int) -> list[tuple]:
        path, names, rows = photos.paths[i], _classes_of(photos, i), []
        if not names:
            return []
        pixels = load_image(path, max_side=_MAP_SIDE)
        size = pixels.shape[1], pixels.shape[0]
        left, top, right, bottom = inside_margins(size, tagger.features_.margins)
        inside, whole = np.s_[top:bottom, left:right], tagger.scores([pixels])
        for name in names:
            heat = _map(tagger.explain(path, name), dense=dense).astype(np.float32)
            mask = _hottest(np.asarray(Image.fromarray(heat).resize(size))[inside], share)
            shifted = np.roll(mask, (mask.shape[0] // 2, mask.shape[1] // 2), (0, 1))
            copies = [pixels.copy(), pixels.copy()]
            for copy, hidden in zip(copies, (mask, shifted), strict=True):
                copy[inside][hidden] = pixels[inside].mean(axis=(0, 1))
            rows.append((path, name, whole[name].item(), *tagger.scores(copies)[name]))
        return rows

    return _table(delete, photos, "Deleting", ["path", "class", "whole", "hidden", "shifted"])


def _table(
    rows_of: Callable[[int], list], photos: Collection, title: str, columns: list[str]
) -> pd.DataFrame:
    parts = parallel_map(rows_of, range(len(photos)), title)
    return pd.DataFrame([row for rows in parts for row in rows], columns=columns)


def _classes_of(photos: Collection, index: int) -> list[str]:
    return [photos.classes[column] for column in np.flatnonzero(photos.labels[index])]


def _map(explanation: Explanation, *, dense: bool) -> np.ndarray:
    return explanation.dense_map(_MAP_SIDE) if dense else explanation.small_heatmap(_MAP_SIDE)


def _peak(explanation: Explanation, *, dense: bool) -> tuple[int, int] | None:
    """Return the row and column of the map's highest pixel, or None if the map is blank."""
    values, step = _map(explanation, dense=dense), -(-max(explanation.shape) // _MAP_SIDE)
    row, column = divmod(int(values.argmax()), values.shape[1])
    return (step * row, step * column) if values.any() else None


def _is_near(mask: np.ndarray, point: tuple[int, int], tolerance: float) -> bool:
    rows, columns = np.ogrid[: mask.shape[0], : mask.shape[1]]
    near = (rows - point[0]) ** 2 + (columns - point[1]) ** 2 < tolerance**2
    return bool(mask[point] or mask[near].any())


def _hottest(heat: np.ndarray, share: float) -> np.ndarray:
    mask = np.zeros(heat.shape, bool)
    mask.flat[np.argsort(-heat, axis=None, kind="stable")[: round(share * heat.size)]] = True
    return mask


def weight_on_object(tagger: Tagger, train: Collection, test: Collection) -> pd.DataFrame:
    """Measure, per class, the share of the weight whose patch is centred inside its mask.

    "kept patches" is measured on the training images, and "their matches" on the test images
    that show the class. "any patch" is the share of all training patches, which is what chance
    would give. Patches that count against a class are left out. A class without masks has no row.
    """
    if not train.has_regions:
        return pd.DataFrame()
    train = train[train.known.any(axis=1)]  # The images that the model numbers.
    model = tagger.model_
    inside_train = _centred_in_masks(train, tagger.features_.patches(train))
    test_patches = tagger.features_.patches(test)
    inside_test = _centred_in_masks(test, test_patches)
    rows = {}
    for label, name in enumerate(tagger.classes_):
        counts_for = model.class_patches(label).weights > 0
        kept = model.class_patches(label)[counts_for]
        if len(kept.weights) == 0 or not all(name in inside_train[i] for i in kept.images):
            continue
        share = kept.weights / kept.weights.sum()
        on_object = [
            inside_train[i][name][k] for i, k in zip(kept.images, kept.patches, strict=True)
        ]
        matched = [
            share @ inside[name][model.match(image.descriptors, label).image_patches[counts_for]]
            for image, inside in zip(test_patches, inside_test, strict=True)
            if name in inside
        ]
        rows[name] = {
            "kept patches": share @ on_object,
            "their matches": np.mean(matched) if matched else np.nan,
            "any patch": np.concatenate([i[name] for i in inside_train if name in i]).mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _centred_in_masks(photos: Collection, patches: list[Patches]) -> list[dict[str, np.ndarray]]:
    """For each image and each class marked in it, find the patches centred in its mask."""
    inside = []
    for i, image in enumerate(patches):
        x, y = image.centres.astype(int).T
        inside.append({name: mask[y, x] for name, mask in photos.regions(i).items()})
    return inside
