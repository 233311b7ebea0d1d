"""Long work on all of this machine's cores, or on a Dask cluster, under a progress bar."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from c2i.runtime.cluster import is_on_cluster, run_on_workers
from c2i.runtime.progress import progress
from c2i_core.arrays import slices
from c2i_core.threads import Item, Result, thread_map


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    title: str | None = None,
    *,
    cluster: bool = False,
    per_task: int = 1,
) -> list[Result]:
    """Return `function(item)` for every item, computed on all cores.

    Args:
        function: may itself call `parallel_map`, which then stays on its thread.
        items: the inputs.
        title: that of the progress bar. Without one there is no bar.
        cluster: use the Dask cluster, if there is one. `function` must then have no side effects.
        per_task: how many items go to a worker at once.
    """
    if cluster and is_on_cluster():
        batches = [items[part] for part in slices(len(items), per_task)]
        results = run_on_workers(lambda batch: [function(item) for item in batch], batches)
        return list(chain.from_iterable(progress(results, title, len(batches))))
    if title is None:
        return thread_map(function, items)
    with progress(None, title, len(items)) as bar:
        return thread_map(function, items, on_each=bar.update)


def in_batches(function: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(batch)` for each batch, so that only a few are in memory at once.

    On this machine they run one after another, and `function` uses the cores. On a cluster each is
    a task.
    """
    return run_on_workers(function, batches) if is_on_cluster() else map(function, batches)
