"""Reading a folder of photos again, beside reading it for the first time."""

from collections.abc import Iterator

from benchmarks.peers.row import Row
from benchmarks.timing import agreement, empty_cache, race
from c2i import Collection, read_collection
from c2i.datasets.download import locate


def rows(_: Collection) -> Iterator[Row]:
    folder = locate("voc2007", download=True)
    with empty_cache():
        (first,) = race({"first": lambda: read_collection(folder)}, rounds=1).values()
        (again,) = race({"again": lambda: read_collection(folder)}, rounds=3).values()
    a, b = first.answer, again.answer
    is_same = a.problems == b.problems and (a.groups == b.groups).all()
    work = f"Reading a VOC folder of {len(a)} photos again"
    yield Row(work, again.seconds, "The first time", first.seconds, agreement(is_same, "equal"))
