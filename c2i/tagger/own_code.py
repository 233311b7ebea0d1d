"""Recognising a user's extractor or function again, which a model file cannot hold.

The file holds what the code made of a fixed input, its probe. These inputs are part of the format.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c2i.features.base import PatchExtractor
from c2i.models.evidence import checked_match_function
from c2i.models.kept_patches import transformed

FUNCTIONS = "match_function", "distance_transform"  # The parameters of models that take code.
_TOLERANCE = 0.02  # Another processor or device rounds differently.
_PROBED_PATCHES = 16


class OwnCode(NamedTuple):
    """What a model file says of a user's code."""

    name: str
    probe: np.ndarray


def check_supplied(path: Path, stored: dict[str, OwnCode], supplied: Mapping[str, Any]) -> None:
    """Require of `Tagger.load`'s arguments just the code with which the file was made."""
    for argument in "features", *FUNCTIONS:
        if argument not in stored and supplied[argument] is not None:
            raise ValueError(f"{path} was not trained with your own {argument}: leave that out")
        if argument in stored and supplied[argument] is None:
            raise ValueError(
                f"{path} was trained with {stored[argument].name}, and a model file holds no "
                f"code. Open it in Python, with Tagger.load(path, {argument}=...)"
            )
    features = supplied["features"]
    if features is not None and not _is_same_extractor(features, stored["features"].probe):
        raise ValueError(
            f"{path} was trained with {stored['features'].name}, which described images "
            f"otherwise than {features!r} does"
        )
    for argument in stored.keys() & FUNCTIONS:
        name, probe = stored[argument]
        found = function_probe(argument, supplied[argument])
        if not np.allclose(found, probe, rtol=1e-4, atol=1e-6):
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


def own_function(model: Any) -> tuple[str, Callable[..., np.ndarray]] | None:
    """Return the name and the value of the model's parameter that holds a user's code, if any."""
    for name in FUNCTIONS:
        if (function := getattr(model, name, None)) and not numpy_name(function):
            return name, function
    return None


def numpy_name(function: object) -> str | None:
    """Return the name of one of NumPy's own functions of one array, such as "sqrt"."""
    is_unary = isinstance(function, np.ufunc) and function.nin == function.nout == 1
    name = getattr(function, "__name__", "")
    return name if is_unary and getattr(np, name, None) is function else None


def numpy_function(name: str) -> np.ufunc:
    """The reverse of `numpy_name`. A file can name nothing else."""
    if numpy_name(function := getattr(np, name)) is None:
        raise ValueError(f"{name} is no function of one array")
    return function


def function_probe(argument: str, function: Callable[..., np.ndarray]) -> np.ndarray:
    """Return the function's values at a few distances and scales."""
    ratios, scales = np.meshgrid([0, 0.1, 0.5, 1, 2, 5, 20], [0.01, 1, 100])
    if argument == "distance_transform":
        return transformed(ratios * scales, function)
    return checked_match_function(function)(ratios * scales, scales)
