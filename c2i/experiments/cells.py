"""Measured figures as the text of a table's cells."""

import numpy as np
import pandas as pd


def number(value: float, form: str) -> str:
    """`form` is a format specification, or "sig" for three significant digits."""
    if np.isnan(value):
        return ""
    if form == "sig":
        return np.format_float_positional(value, 3, unique=False, fractional=False).rstrip(".")
    return format(value, form).replace("-", "−")


def with_spread(runs: pd.Series, form: str) -> pd.Series:
    """From a value per (method, split): each method's mean ± standard deviation."""

    def cell(values: pd.Series) -> str:
        mean = number(values.mean(), form)
        if not values.std() > 0:
            return mean
        decimals = f".{len(mean.partition('.')[2])}f"
        return f"{mean} ± {number(values.std(), decimals if form == 'sig' else form)}"

    return runs.groupby("method", sort=False).apply(cell)


def interval(gain: float, low: float, high: float) -> str:
    return "{} ({} to {})".format(*(number(value, "+.3f") for value in (gain, low, high)))


def lead(gain: float, low: float, high: float) -> int:
    """Return 1 if a difference is a lead, −1 if it is a lag, and otherwise 0.

    It goes by the figures as `interval` prints them. One that shows as 0.000 is no lead.
    """
    signs = {int(np.sign(round(value, 3))) for value in np.nan_to_num([gain, low, high])}
    return signs.pop() if len(signs) == 1 else 0
