"""Tables as Markdown."""

from collections.abc import Callable, Iterable, Sequence

import pandas as pd

Tables = dict[str, Callable[[], str]]  # What writes each table that a page can name.


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def from_frame(cells: pd.DataFrame, corner: str) -> str:
    return markdown([corner, *cells.columns], cells.fillna("").itertuples())
