"""A comparison of metrics, in a table and in words."""

from c2i.experiments import MetricComparison
from c2i.experiments.annotation import EUCLIDEAN
from c2i.experiments.cells import interval
from c2i.notebook.text import Text, table


def scores_table(result: MetricComparison) -> Text:
    frame = result.summary[["precision", "recall", "f1", "n_plus", "map"]]
    frame = frame.rename(columns={"f1": "F1", "n_plus": "N+", "map": "MAP"})
    frame[f"F1 over {EUCLIDEAN}, with 95% interval"] = result.gains(EUCLIDEAN).apply(
        lambda row: interval(*row), axis=1
    )
    return table(frame, dict.fromkeys(["precision", "recall", "F1", "MAP"], ".3f"))


def verdict(result: MetricComparison, name: str, baseline: str) -> str:
    gain, low, high = result.gains(baseline).loc[name]
    relation = "beats" if low > 0 else "loses to" if high < 0 else "cannot be told from"
    return f"“{name}” {relation} “{baseline}”: F1 differs by {interval(gain, low, high)}."
