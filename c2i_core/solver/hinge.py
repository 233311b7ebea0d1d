"""The ranking loss of Eq. 5, from sorted scores and without listing any pair.

A relevant image p and an irrelevant image n violate the margin by v = 1 + s_p − s_n. Smoothing
the hinge over a width μ gives that pair the slope clip(v/μ, 0, 1). Once the scores are sorted,
the partners of an image that have slope 1 form a run, and so do those on the slope's ramp, so
every sum over pairs is a difference of running totals.
"""

import numpy as np


def hinge_loss(scores: np.ndarray, relevant: np.ndarray) -> float:
    """The sum of max(0, v) over all pairs."""
    scores = scores - scores.mean()
    limits, others = scores[relevant] + 1, np.sort(scores[~relevant])
    count = np.searchsorted(others, limits)
    return max(0.0, float(count @ limits - _running_total(others)[count].sum()))


def hinge_slopes(scores: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """That sum's subgradient in the scores: each image's number of violated pairs, signed."""
    limits, others, slopes = scores[relevant] + 1, scores[~relevant], np.empty(len(scores))
    slopes[relevant] = np.searchsorted(np.sort(others), limits)
    slopes[~relevant] = np.searchsorted(np.sort(limits), others, "right") - len(limits)
    return slopes


class SmoothHinge:
    """Derivatives, in the scores, of the loss smoothed over `width` (a power of two)."""

    def __init__(self, scores: np.ndarray, relevant: np.ndarray, width: float) -> None:
        # On this grid the running totals are exact. Both images of a pair then see the very
        # same slope, which the duality certificate relies on.
        reach = len(scores) * (np.abs(scores).max() + 1 + width)
        grid = 2.0 ** (np.ceil(np.log2(reach)) - 51)
        shifted = np.rint((scores + relevant) / grid) * grid
        order = np.argsort(shifted)
        positives, negatives = order[relevant[order]], order[~relevant[order]]
        self.width = width
        self._sides = []
        self.gradient = np.empty(len(scores))
        # The irrelevant images see the mirror image of what the relevant ones see.
        for images, partners, sign in (positives, negatives, 1), (negatives, positives[::-1], -1):
            own, others = sign * shifted[images], sign * shifted[partners]
            start = np.searchsorted(others, own - width, "right")
            stop = np.maximum(np.searchsorted(others, own), start)
            totals = _running_total(others)
            ramp = (stop - start) * own - (totals[stop] - totals[start])
            self.gradient[images] = sign * (start + ramp / width)
            self._sides.append((images, partners, start, stop))

    def curvature(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Factors (A, B) of the Hessian Aᵀ·B in the weights, when scores = columns · weights.

        The Hessian in the scores is the Laplacian of the pairs on the ramp, over the width.
        Only the images in such a pair give a row.
        """
        on_ramp = np.zeros(len(columns), bool)
        for images, _, start, stop in self._sides:
            on_ramp[images] = stop > start
        left, right = [], []
        for images, partners, start, stop in self._sides:
            used, partner_used = on_ramp[images], on_ramp[partners]
            position = _running_total(partner_used).astype(int)
            start, stop = position[start[used]], position[stop[used]]
            totals = _running_total(columns[partners[partner_used]])
            left.append(columns[images[used]])
            right.append((stop - start)[:, None] * left[-1] - (totals[stop] - totals[start]))
        return np.vstack(left), np.vstack(right) / self.width


def _running_total(values: np.ndarray) -> np.ndarray:
    totals = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals
