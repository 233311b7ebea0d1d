"""The check with which a notebook shows that a method, written out, is the library's."""

import numpy as np
from numpy.typing import ArrayLike


def assert_equal(
    claim: str, by_hand: ArrayLike, library: ArrayLike, *, rtol: float = 1e-5, atol: float = 1e-8
) -> None:
    """Print that the claim holds, or raise an AssertionError that says how the values differ.

    The tolerances are those of `np.allclose`.

    >>> assert_equal("equal to the sum", 0.1 + 0.2, 0.3)
    equal to the sum: True
    """
    mine, theirs = np.asarray(by_hand, float), np.asarray(library, float)
    np.testing.assert_allclose(mine, theirs, rtol, atol, equal_nan=False, err_msg=f"Not {claim}.")
    print(f"{claim}: True")
