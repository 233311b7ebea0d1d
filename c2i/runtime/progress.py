"""Progress bars for work that takes more than a moment. TQDM_DISABLE=1 turns them off."""

from collections.abc import Iterable

from tqdm import tqdm

from c2i_core.threads import Item, in_worker


def progress(items: Iterable[Item] | None, title: str | None, total: int | None = None) -> tqdm:
    layout = "{desc}: {percentage:3.0f}% |{bar:24}| {elapsed}, {remaining} left"
    quiet = {"disable": True} if in_worker() else {}  # The caller's bar stands for this work.
    # position=0 makes nested bars share a line; notebooks cannot move the cursor up.
    options = {"leave": False, "delay": 1, "mininterval": 0.5, "position": 0, **quiet}
    return tqdm(items, title, total, bar_format=layout, **options)
