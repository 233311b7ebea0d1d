"""The store that holds the index of photos."""

import mmap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from c2i.runtime.cache import CATALOGUE, cache_folder, clear_cache
from c2i.runtime.store import Store
from tests.processes import Python

pytestmark = pytest.mark.usefixtures("empty_cache")

WRITER = """
import os, sys
import numpy as np
from c2i.runtime import store

def die_at_40(record, checksum=store.zlib.crc32):
    if number == 40 and sys.argv[2] == "killed":  # The bytes are written, but not yet their row.
        os._exit(9)
    return checksum(record)

store.zlib.crc32 = die_at_40
with store.Store() as own:
    for number in range(int(sys.argv[1]), 80, 2):
        own.add("kind", [str(number)], {"values": np.full(3000, number)})
"""


def add(number, *keys, kind="kind"):
    with Store() as store:
        store.add(kind, keys or [str(number)], {"values": np.full(3000, number)})


def held(keys=range(80), kind="kind"):
    """The values under each key that has an entry."""
    with Store() as store:
        found = store.get(kind, list(map(str, keys)))
    return {key: set(entry["values"].tolist()) for key, entry in found.items()}


def each_its_own(numbers):
    return {str(number): {number} for number in numbers}


def segments():
    return sorted(cache_folder().rglob("*.segment"), key=lambda path: path.stat().st_size)


def test_arrays_come_back_mapped_and_read_only():
    arrays = {"a": np.int8([[1, -2, 3]]), "none": np.empty((0, 4)), "b": np.float16([0.5, 7])}
    with Store() as store:
        store.add("kind", ["key"], arrays)
        found = store.get("kind", ["key", "missing"])
    assert list(found) == ["key"]
    for name, array in arrays.items():
        assert_array_equal(found["key"][name], array, strict=True)
        assert isinstance(found["key"][name].base, mmap.mmap)
        assert not found["key"][name].flags.writeable


def test_an_entry_has_any_number_of_keys_within_its_kind():
    add(1, "a", "b")
    add(2, "a", kind="other")
    add(3, "b")
    with Store() as store:
        store.add_keys("kind", ["c"], "a")
    assert held("abc") == {"a": {1}, "b": {3}, "c": {1}}
    assert held("abc", "other") == {"a": {2}}


def test_entries_are_appended_to_a_few_files():
    add(0)
    (first,) = segments()
    start = first.read_bytes()[:24_000]
    with Store() as store, ThreadPoolExecutor(3) as pool:
        work = [("kind", [str(n)], {"values": np.full(3000, n)}) for n in range(1, 80)]
        list(pool.map(store.add, *zip(*work, strict=True)))
    assert held() == each_its_own(range(80))
    assert first.read_bytes().startswith(start)
    assert len(segments()) <= 5


def test_two_processes_write_at_once_and_a_kill_loses_one_entry():
    writers = Python(WRITER, 0, "killed"), Python(WRITER, 1, "")
    assert [writer.finish()[0] for writer in writers] == [9, 0]
    assert held() == each_its_own([*range(0, 40, 2), *range(1, 80, 2)])
    add(40)
    assert held([38, 40]) == each_its_own([38, 40])


def test_a_damaged_entry_is_missing_and_its_neighbours_are_not():
    for number in range(3):
        add(number)
    with segments()[0].open("r+b") as file:
        file.seek(30_000)
        file.write(b"noise")
    assert held() == each_its_own([0, 2])


@pytest.mark.parametrize(
    "harm",
    [
        lambda: segments()[0].unlink(),
        lambda: segments()[0].write_bytes(b""),
        lambda: (cache_folder() / CATALOGUE).write_bytes(b"noise" * 1000),
        clear_cache,
    ],
    ids=["segment removed", "segment emptied", "catalogue damaged", "cleared"],
)
def test_what_is_lost_can_be_added_again(harm):
    add(0)
    harm()
    assert held() == {}
    add(0)
    assert held() == each_its_own([0])
