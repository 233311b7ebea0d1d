"""Patches in the two forms that the kernel multiplies: floats, or bytes at four times the rate.

Bytes are used only where they lose nothing, as with SIFT, so both forms give the same distances.
"""

from dataclasses import dataclass, field

import numpy as np

from c2i_core.distance.lanes import LANES, MULTIPLIES_BYTES

_BYTE_UNITS = (1 / 512, 1.0)  # Of DenseSIFT's values, and of plain bytes.
_MOST_BYTES = 256  # Longer sums of squares would not be exact in float32.
_CACHE_LINE = 64

Operand = tuple[np.ndarray, np.ndarray]  # Values, and what each patch adds to its products.


@dataclass
class Encoded:
    """Float32 values less an origin; or, with a `unit`, bytes that count in it."""

    values: np.ndarray
    squares: np.ndarray
    unit: float | None = None
    _operands: dict[str, Operand] = field(default_factory=dict)

    def __getitem__(self, rows: np.ndarray) -> "Encoded":
        return Encoded(self.values[rows], self.squares[rows], self.unit)

    @property
    def factor(self) -> np.float32:
        """What turns a dot product of values into its part of the distance."""
        return np.float32(-2 * (self.unit or 1) ** 2)

    def rows(self) -> Operand:
        if "rows" not in self._operands:
            # The instruction takes one side as signed bytes, so these are 128 less.
            values = (self.values ^ 128).view(np.int32) if self.unit else self.values
            self._operands["rows"] = values, self.squares
        return self._operands["rows"]

    def panels(self) -> Operand:
        """Panels × depth × LANES. The last patch repeats to fill the last panel."""
        if "panels" not in self._operands:
            values, offsets = self.values, self.squares
            if self.unit:  # Make up for the rows' 128.
                offsets = offsets + 128 * self.factor * values.sum(axis=1, dtype=np.float32)
                values = values.view(np.int32)
            order = np.arange(-(-len(values) // LANES) * LANES).clip(max=len(values) - 1)
            panels = values[order].reshape(-1, LANES, values.shape[1]).transpose(0, 2, 1)
            self._operands["panels"] = _aligned_copy(panels), offsets[order]
        return self._operands["panels"]


def as_floats(patches: np.ndarray, origin: np.ndarray) -> Encoded:
    precision = np.result_type(patches, origin, np.float32)
    with np.errstate(over="ignore"):
        centred = np.subtract(patches, origin, dtype=precision, order="C")
        centred = centred.astype(np.float32, copy=False)
        squares = np.einsum("ij,ij->i", centred, centred)
    if squares.max() > np.finfo(np.float32).max / 4:
        raise ValueError("the descriptors are too large for float32 distances: scale them down")
    return Encoded(centred, squares)


def as_bytes(patches: np.ndarray, unit: float | None = None) -> Encoded | None:
    """None unless the processor multiplies bytes, and every value is exactly one."""
    if not MULTIPLIES_BYTES or patches.shape[1] > _MOST_BYTES or patches.shape[1] % 4:
        return None
    for step in [unit] if unit else _BYTE_UNITS:
        # One patch tells most other descriptors apart.
        if _levels(patches[:1], step) is not None and (found := _levels(patches, step)) is not None:
            squares = np.einsum("ij,ij->i", patches, patches, dtype=np.float32, casting="unsafe")
            return Encoded(found, squares, step)
    return None


def _levels(patches: np.ndarray, unit: float) -> np.ndarray | None:
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = patches * np.float32(1 / unit)
        levels = scaled.astype(np.uint8, order="C")
    return levels if np.array_equal(levels, scaled) else None


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    """A vector that straddles two cache lines takes twice as long to load."""
    buffer = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE
    copy = buffer[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
