"""Recognising a user's extractor or match function again, which a model file cannot hold.

The file holds what the code made of a fixed input, its probe. These inputs are part of the format.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from c2i.features.base import PatchExtractor
from c2i.models.evidence import checked_match_function
from c2i.models.kept_patches import MatchFunction

_TOLERANCE = 0.02  # Another processor or device rounds differently.
_PROBED_PATCHES = 16


class OwnCode(NamedTuple):
    """What a model file says of a user's code."""

    name: str
    probe: np.ndarray


def check_supplied(
    path: Path,
    stored: dict[str, OwnCode],
    features: PatchExtractor | None,
    match_function: MatchFunction | None,
) -> None:
    """Require of `Tagger.load`'s arguments just the code with which the file was made."""
    for argument, code in ("features", features), ("match_function", match_function):
        if argument not in stored and code is not None:
            raise ValueError(f"{path} was not trained with your own {argument}: leave that out")
        if argument in stored and code is None:
            raise ValueError(
                f"{path} was trained with {stored[argument].name}, and a model file holds no "
                f"code. Open it in Python, with Tagger.load(path, {argument}=...)"
            )
    if features is not None and not _is_same_extractor(features, stored["features"].probe):
        raise ValueError(
            f"{path} was trained with {stored['features'].name}, which described images "
            f"otherwise than {features!r} does"
        )
    if match_function is not None:
        name, probe = stored["match_function"]
        if not np.allclose(match_probe(match_function), probe, rtol=1e-4, atol=1e-6):
            raise ValueError(
                f"{path} was trained with {name}, which gave other values than this one"
            )


def extractor_probe(features: PatchExtractor) -> np.ndarray:
    """Return a few descriptors of a test image, each followed by its box."""
    y, x = np.mgrid[:480, :640]
    waves = [np.sin(x * y / 900), np.sin(x / 9 + y / 31), np.cos(np.hypot(x - 200, y) / 7)]
    (image,) = features.patches([np.rint(127 + 127 * np.dstack(waves)).astype(np.uint8)])
    rows = np.linspace(0, len(image.boxes) - 1, _PROBED_PATCHES).astype(int)
    return np.hstack([image.descriptors[rows], image.boxes[rows]])


def _is_same_extractor(features: PatchExtractor, stored: np.ndarray) -> bool:
    """Whether it gives the stored probe's boxes, and nearly its descriptors."""
    if not isinstance(features, PatchExtractor):
        raise ValueError(f"features must be an instance of your PatchExtractor, not {features!r}")
    found = extractor_probe(features)
    if found.shape != stored.shape or not np.allclose(found[:, -4:], stored[:, -4:], atol=0.01):
        return False
    difference, size = (
        np.linalg.norm(found[:, :-4] - stored[:, :-4]),
        np.linalg.norm(stored[:, :-4]),
    )
    return bool(difference <= _TOLERANCE * size)


def match_probe(function: MatchFunction) -> np.ndarray:
    """Return the function's values at a few distances and scales."""
    ratios, scales = np.meshgrid([0, 0.1, 0.5, 1, 2, 5, 20], [0.01, 1, 100])
    return checked_match_function(function)(ratios * scales, scales)
