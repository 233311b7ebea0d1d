"""A comparison of metrics, in a table and in words."""

import pandas as pd

from c2i.experiments import MetricComparison
from c2i.experiments.annotation import EUCLIDEAN
from c2i.experiments.table_text import interval, lead
from c2i.markup.text import Text, bullets, table

__all__ = ["differences", "scores_table", "verdict"]


def scores_table(result: MetricComparison) -> Text:
    """Tabulate each metric's scores, and its F1's difference from Euclidean distance."""
    frame = result.summary[["precision", "recall", "f1", "n_plus", "map", "from_identity"]]
    titles = {"f1": "F1", "n_plus": "N+", "map": "MAP", "from_identity": "From the identity"}
    frame = frame.rename(columns=titles)
    if EUCLIDEAN in frame.index:
        gains = {name: interval(*row) for name, *row in result.gains(EUCLIDEAN).itertuples()}
        frame[f"Difference in F1 from {EUCLIDEAN} (95% interval)"] = pd.Series(gains, dtype=object)
    formats = dict.fromkeys(["precision", "recall", "F1", "MAP"], ".3f")
    return table(frame, formats | {"From the identity": ".0%"}, result.basis.caption)


def differences(sentences: list[str]) -> Text:
    """List the significant differences between metrics, and say that there are no others."""
    rest = ["No other difference is measurable."] if sentences else []
    return bullets(sentences + rest, if_none="No two metrics differ measurably.", most=100)


def verdict(result: MetricComparison, name: str, baseline: str) -> str:
    """Say whether one metric's F1 differs from another's by more than chance."""
    gain, low, high = result.gains(baseline).loc[name]
    words = {1: "beats", -1: "loses to", 0: "is not measurably different from"}
    relation = words[lead(gain, low, high)]
    return f"“{name}” {relation} “{baseline}”: F1 differs by {interval(gain, low, high)}."
