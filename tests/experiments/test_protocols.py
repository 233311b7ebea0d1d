import numpy as np
import pytest

from c2i import Collection
from c2i.experiments.splits import draw_subset, missing_classes, paper_protocol


def collection(dataset, n_images):
    rng = np.random.default_rng(0)
    labels = rng.random((n_images, 8)) < np.geomspace(0.06, 0.4, 8)
    groups = rng.integers(0, 10 * n_images, n_images)
    photos = Collection(map(str, range(n_images)), "abcdefgh", labels, groups=groups)
    photos.dataset = dataset
    return photos


@pytest.mark.parametrize(
    ("dataset", "n_images", "n_splits", "n_subsets", "whole"),
    [
        ("msrc", 300, 10, 1, True),
        ("voc2007", 1777, 5, 1, True),
        ("voc2011", 3000, 5, 5, False),
        ("mirflickr", 3000, 5, 1, False),
        (None, 300, 5, 1, True),
    ],
)
def test_each_set_is_sampled_as_in_the_paper(dataset, n_images, n_splits, n_subsets, whole):
    photos = collection(dataset, n_images)
    protocol = paper_protocol(photos)
    used, splits = protocol.photos, protocol.splits
    assert len({tuple(test) for _, test in splits}) == n_splits
    assert len({tuple(np.union1d(*split)) for split in splits}) == n_subsets
    assert (len(used) == n_images) == whole
    for train, test in splits:
        assert not set(used.groups[train]) & set(used.groups[test])
        assert len(train) / len(test) == pytest.approx(9 if dataset == "msrc" else 1, rel=0.2)
        if not whole:
            assert min(used.labels[part].sum(axis=0).min() for part in (train, test)) >= 49
    if dataset == "voc2011":
        assert used.labels.sum(axis=1).min() == 2

    def first_test(seed):
        fewer = paper_protocol(photos, 1, seed)
        return fewer.photos[fewer.splits[0][1]].paths

    assert first_test(0) == used[splits[0][1]].paths != first_test(1)


def test_a_subset_takes_all_of_a_rare_class_and_no_needless_image():
    labels = np.zeros((40, 3), bool)
    labels[:2, 0] = labels[:20, 1] = labels[20:, 2] = True
    chosen = draw_subset(Collection(map(str, range(40)), "abc", labels), 5, 0)
    assert labels[chosen].sum(axis=0).tolist() == [2, 5, 5]


def test_the_classes_that_a_side_lacks_are_named():
    photos = Collection("abc", ["both", "early", "late"], [[1, 1, 0], [1, 0, 1], [1, 1, 1]])
    untrained, unscored = missing_classes(photos[0], photos[1])
    assert untrained.startswith("No training photo has “late”.")
    assert unscored.startswith("No held-out photo has “early”.")
    assert missing_classes(photos[:2], photos[2]) == []
