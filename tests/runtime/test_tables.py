import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from c2i import compare, features
from c2i.models import C2I, I2C, LC2IL1
from c2i.models.base import Grid
from c2i.runtime import tables
from c2i.runtime.cache import clear_cache
from c2i.runtime.tables import DistanceTable
from c2i_core.arrays import digest
from c2i_core.distance.stack import Stack

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def products(monkeypatch):
    """Counts the patch-to-patch distances that are computed, by any route."""
    sizes = []

    def counting(method):
        def counted(stack, bag):
            sizes.append(stack.edges[-1] * len(bag))
            return method(stack, bag)

        return counted

    for method in Stack.distances_to, Stack.nearest_in, Stack.both_ways:
        monkeypatch.setattr(Stack, method.__name__, counting(method))
    return sizes


def each_pair_once(bags):
    sizes = np.array([len(bag) for bag in bags])
    return np.triu(np.outer(sizes, sizes)).sum()


def assert_correct(sources, targets, **options):
    table = DistanceTable(sources, targets, **options)
    for i, source in enumerate(sources):
        expected = [cdist(source, target, "sqeuclidean").min(axis=1) for target in targets]
        assert_allclose(table.from_source(i), expected, atol=1e-3)


@pytest.mark.parametrize("strip", [4, 25, 10**5])
def test_any_sequence_of_subsets_is_correct(planted, monkeypatch, strip):
    monkeypatch.setattr(tables, "STRIP", strip)
    bags, rng = planted[0], np.random.default_rng(0)
    for keep_reverse in False, True, False, True:
        sources, targets = ([bags[i] for i in rng.integers(0, 24, 10)] for _ in range(2))
        assert_correct(sources, targets, keep_reverse=keep_reverse)


def test_a_second_fit_computes_no_distance(planted, products):
    bags, labels = planted
    LC2IL1().fit(bags, labels)
    assert 0 < sum(products) <= each_pair_once(bags)
    products.clear()
    LC2IL1(relative_C=100, l2=1).fit(bags, labels)
    LC2IL1().fit([bag.copy() for bag in bags[::-2]], labels[::-2])
    assert sum(products) == 0


def test_folds_and_both_directions_share_each_product(planted, products):
    bags, labels = planted
    compare({"C2I": C2I(), "I2C": I2C()}, bags, labels, cv=3)
    LC2IL1().fit(bags, labels)
    assert 0 < sum(products) <= each_pair_once(bags)


def test_an_interrupted_run_resumes(planted, products, monkeypatch):
    bags = planted[0]
    monkeypatch.setattr(tables, "STRIP", 30)
    write, written = tables.write_entry, []

    def fail_later(*arguments):
        if len(written) == 60:
            raise KeyboardInterrupt
        written.append(write(*arguments))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tables, "write_entry", fail_later)
        DistanceTable(bags, bags)
    products.clear()
    assert_correct(bags, bags)
    assert 0 < sum(products) < 0.8 * each_pair_once(bags)


def test_damaged_entries_are_computed_again(planted, empty_cache):
    bags = planted[0]
    DistanceTable(bags, bags)
    first, second, third, *_ = empty_cache.rglob("*.npz")
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:300])
    content = bytearray(third.read_bytes())
    content[-300] ^= 0xFF
    third.write_bytes(content)
    assert_correct(bags, bags)


def test_keys_tell_shape_and_type_apart():
    zeros = np.zeros((2, 4), np.float32)
    assert len({digest(zeros), digest(zeros.reshape(4, 2)), digest(zeros.view(np.int32))}) == 3


def test_clearing_leaves_other_files_alone(planted, empty_cache):
    DistanceTable(planted[0], planted[0])
    (empty_cache / "mine.txt").touch()
    clear_cache()
    assert [path.name for path in empty_cache.rglob("*")] == ["mine.txt"]


def test_an_unusable_cache_names_the_remedy(planted, empty_cache):
    empty_cache.touch()
    with pytest.raises(OSError, match="set C2I_CACHE"):
        DistanceTable(planted[0], planted[0])


def test_an_edited_extractor_does_not_get_its_old_features(make_photos):
    photo, found = make_photos("a.png") / "a.png", []
    plain = features.Classic().transform(photo)[0]
    for factor in 2, 4:

        class Classic(features.Classic):
            def describe(self, pixels, factor=factor):
                descriptors, boxes = super().describe(pixels)
                return factor * descriptors, boxes

        found.append(Classic().transform(photo)[0])
    assert_allclose(found, [2 * plain, 4 * plain])
    assert_allclose(features.Classic().transform(photo)[0], plain)


def test_a_subclass_makes_its_own_choice_of_C(planted):
    class Mine(LC2IL1):
        grid = Grid("relative_C", (0.5, 0.6, 0.7, 100.0))  # Only the last keeps any patch.

    parents = LC2IL1().fit(*planted).relative_C_
    assert Mine().fit(*planted).relative_C_ == 100 != parents
    assert LC2IL1().fit(*planted).relative_C_ == parents
