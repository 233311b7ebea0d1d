"""INRIA's vector files, in which each row is its length and then its values."""

from pathlib import Path

import numpy as np

# The little-endian types of the length and of a value.
FORMATS = {".hvecs": ("<u2", "<u2"), ".fvec": ("<i4", "<f4"), ".fvecs": ("<i4", "<f4")}


def read_inria(path: Path) -> np.ndarray:
    length_type, value_type = FORMATS[path.suffix.lower()]
    raw = path.read_bytes()
    size = np.dtype(value_type).itemsize
    length = int(np.frombuffer(raw, length_type, 1)[0]) if len(raw) >= size else 0
    if length < 1 or len(raw) % ((length + 1) * size):
        raise ValueError(f"{path.name} is cut short, or is not a {path.suffix} file")
    rows = np.frombuffer(raw, value_type).reshape(-1, length + 1)
    if len(odd := np.flatnonzero(rows.view(length_type)[:, 0] != length)):
        raise ValueError(f"{path.name}: row {odd[0] + 1} does not have {length} values like row 1")
    return rows[:, 1:].copy()
