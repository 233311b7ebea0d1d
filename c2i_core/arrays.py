"""Checks on the arrays that callers pass in. Each error names the argument and the cause."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csgraph


def as_matrix(values: ArrayLike, name: str, axes: str) -> np.ndarray:
    """Return a non-empty, finite 2-D array of numbers, in its own dtype."""
    try:
        matrix = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a {axes} array, but its rows differ in length") from error
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, not {matrix.dtype}")
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a {axes} array, but its shape is {matrix.shape}")
    if matrix.size == 0:
        raise ValueError(f"{name} is empty: its shape is {matrix.shape}")
    # NaN spreads to the extremes, so this needs no mask as large as the matrix.
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        row = np.flatnonzero(~np.isfinite(matrix).all(axis=1))[0]
        raise ValueError(f"{name} holds NaN or infinity, first in row {row}")
    return matrix


def column_names(table: object) -> list[Any]:
    """Those of a DataFrame. An array has none."""
    return list(getattr(table, "columns", ()))


def check_column_order(table: object, expected: Sequence[Any], name: str) -> None:
    """Refuse a DataFrame that has some of the expected columns in another order."""
    found = column_names(table)
    shared = set(found) & set(expected)
    orders = ([column for column in columns if column in shared] for columns in (found, expected))
    for here, there in zip(*orders, strict=False):
        if here != there:
            raise ValueError(
                f"the columns of {name} are in another order: "
                f"{here!r} stands where {there!r} should"
            )


def as_bags(bags: Iterable[ArrayLike], dimensions: int | None = None) -> list[np.ndarray]:
    """Return the bags as a list of patches × d arrays that all have the same d."""
    checked = [as_matrix(bag, f"bag {i}", "patches × d") for i, bag in enumerate(bags)]
    for i, bag in enumerate(checked):
        expected = dimensions or checked[0].shape[1]
        if bag.shape[1] != expected:
            raise ValueError(f"bag {i} has {bag.shape[1]} dimensions, where {expected} are needed")
    return checked


def as_boolean(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype != bool and not np.isin(array, (0, 1)).all():
        raise ValueError(f"{name} must hold only True and False, or 1 and 0")
    return array.astype(bool)


def as_labels(
    labels: ArrayLike, known: ArrayLike | None, n_images: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return boolean images × classes `labels` and `known`. An unknown label comes back False."""
    check_column_order(known, column_names(labels), "known")
    values = np.asarray(labels)
    if values.ndim != 2 or len(values) != n_images:
        raise ValueError(
            f"labels must be an images × classes array with {n_images} rows, "
            f"but its shape is {values.shape}"
        )
    mask = np.ones(values.shape, bool) if known is None else as_boolean(known, "known")
    if mask.shape != values.shape:
        raise ValueError(f"known has shape {mask.shape}, but labels has shape {values.shape}")
    return as_boolean(np.where(mask, values, False), "labels"), mask


def as_class_names(classes: Iterable[str], labels: ArrayLike) -> list[str]:
    names, width = [str(name) for name in classes], np.shape(labels)[1]
    if width != len(names):
        raise ValueError(f"labels has {width} columns for {len(names)} classes")
    check_column_order(labels, names, "labels")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the class {repeated[0]!r} is named twice")
    return names


def as_groups(groups: ArrayLike | None, n_images: int) -> np.ndarray:
    """Number the groups from 0. Without groups, each image is its own."""
    if groups is None:
        return np.arange(n_images)
    names = np.asarray(groups)
    if names.shape != (n_images,):
        raise ValueError(f"groups must have one entry for each of {n_images} images: {names.shape}")
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names.tolist()], int)


def join_groups(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Group images that share a group in either grouping, directly or through other images."""
    n = len(np.asarray(first))
    a, b = as_groups(first, n), n + as_groups(second, n)
    links = coo_array((np.ones(n), (a, b)), shape=(2 * n, 2 * n))
    return as_groups(csgraph.connected_components(links, directed=False)[1][a], n)


def check_number(value: object, name: str, *, above_zero: bool = False) -> None:
    """Refuse anything but a finite number that is at least 0, or above it."""
    is_number = isinstance(value, int | float | np.integer | np.floating)
    number = float(value) if is_number else np.nan  # type: ignore[arg-type]
    if not np.isfinite(number) or number < 0 or (above_zero and number == 0):
        bound = "above 0" if above_zero else "of at least 0"
        raise ValueError(f"{name} must be a number {bound}, not {value!r}")


def check_count(value: object, name: str, *, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def digest(*parts: object) -> str:
    """A key for arrays and bytes by their content, and for anything else by its repr.

    It seeds the samples of patches, so a change to it would change results.
    """
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            content = part if isinstance(part, bytes) else repr(part).encode()
            hasher.update(f"{len(content)}:".encode() + content)
    return hasher.hexdigest()[:32]


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]
