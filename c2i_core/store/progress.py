"""Progress bars for work that takes more than a moment. TQDM_DISABLE=1 turns them off."""

from collections.abc import Callable, Iterable, Sequence

from tqdm import tqdm

from c2i_core.threads import Item, Result, thread_map


def progress(items: Iterable[Item] | None, title: str, total: int | None = None) -> tqdm:
    layout = "{desc}: {percentage:3.0f}% |{bar:24}| {elapsed}, {remaining} left"
    # position=0 makes nested bars share a line; notebooks cannot move the cursor up.
    return tqdm(
        items, title, total, leave=False, delay=1, mininterval=0.5, position=0, bar_format=layout
    )


def parallel(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """Apply `function` to every item, on all cores, under a progress bar."""
    with progress(None, title, len(items)) as bar:
        return thread_map(function, items, on_each=bar.update)
