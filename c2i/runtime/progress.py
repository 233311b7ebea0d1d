"""Progress bars for work that takes more than a moment. TQDM_DISABLE=1 turns them off.

A bar goes to stderr, except in a notebook cell that a person runs. JupyterLab keeps a pink strip
for anything written to stderr, even once it is erased, so there the bar is an ordinary output.
"""

import io
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from tqdm import tqdm

from c2i_core.threads import Item, in_worker

_LAYOUT = "{desc}: {percentage:3.0f}% |{bar:24}| {elapsed}, {remaining} left"


def progress(items: Iterable[Item] | None, title: str | None, total: int | None = None) -> tqdm:
    """Return a bar over `items`, which appears after a second and vanishes when it is done.

    Without `items`, use it in a `with` block, and call its `update` until `total` is reached.
    """
    if in_worker():  # The caller's bar stands for this work.
        return tqdm(items, title, total, disable=True)
    cell = _interactive_cell()
    return tqdm(
        items,
        title,
        total,
        file=_BarStream(cell) if cell else sys.stderr,
        bar_format=_LAYOUT,
        leave=False,
        delay=1,
        mininterval=0.5,
        position=0,  # Nested bars share a line, since only a terminal can move its cursor up.
    )


class _CellOutput:
    """One output of a notebook cell, with a line for each open bar."""

    def __init__(self, shell: Any, display_id: str) -> None:
        self._shell, self._display_id = shell, display_id
        self._lines: dict[object, str] = {}
        self._is_displayed = False

    def show(self, bar: object, line: str) -> None:
        """Replace a bar's line. An empty one removes it."""
        if line == self._lines.get(bar, ""):
            return
        if line:
            self._lines[bar] = line
        else:
            del self._lines[bar]
        self._publish()

    def _publish(self) -> None:
        if not self._is_displayed:
            self._shell.events.register("post_run_cell", self._clear)
        # An output cannot be deleted, but one without data takes no room.
        data = {"text/plain": "\n".join(self._lines.values())} if self._lines else {}
        self._shell.display_pub.publish(
            data, transient={"display_id": self._display_id}, update=self._is_displayed
        )
        self._is_displayed = True

    def _clear(self, _result: object) -> None:
        """Remove the bars that are open when the cell ends, as after an error or an interrupt."""
        self._shell.events.unregister("post_run_cell", self._clear)
        for bar in list(self._lines):
            self.show(bar, "")


class _BarStream(io.TextIOBase):
    """The file to which tqdm writes one bar."""

    encoding = "utf-8"  # Otherwise tqdm draws with ASCII characters.

    def __init__(self, cell: _CellOutput) -> None:
        self._cell = cell

    def write(self, text: str) -> int:
        if text:
            self._cell.show(self, text.strip())
        return len(text)


def _interactive_cell() -> _CellOutput | None:
    """Return the output for the running cell's bars, or None if they belong on stderr."""
    # Looked up and not imported: a program that has not loaded IPython is no notebook.
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell is None or not hasattr(shell, "get_parent"):
        return None
    request = shell.get_parent()
    # Only a front end with a person at it offers stdin. papermill does not, and forwards stderr.
    # Nor does a widget's event, whose panel shows stderr in its status line.
    if not request.get("content", {}).get("allow_stdin"):
        return None
    return _cell_output(shell, request["header"]["msg_id"])


@lru_cache(maxsize=1)
def _cell_output(shell: Any, request_id: str) -> _CellOutput:
    """All bars of one run of a cell share an output, since JupyterLab hides all beyond the 50th."""
    return _CellOutput(shell, f"progress-{request_id}")
