"""The main job, beside the time that a user will wait."""

from collections.abc import Iterator

from benchmarks.peers.row import Row
from benchmarks.timing import command_cost, empty_cache
from c2i import Collection


def rows(_: Collection) -> Iterator[Row]:
    with empty_cache() as folder:
        cost = command_cost("c2i", "report", "msrc", "-p", "features", "classic", "--out", folder)
    yield Row("`c2i report msrc`, cold", cost["seconds"], "Five minutes", 300, 1, "")
