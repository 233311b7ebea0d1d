"""The view of one class with which the lessons keep groups and unknown labels out of sight."""

import numpy as np

from c2i import Collection
from c2i.notebook import each_class, one_class

PHOTOS = Collection(
    [f"{i}.jpg" for i in range(5)],
    ["sky", "cat"],
    [[1, 1], [0, 0], [0, 1], [1, 0], [0, 1]],
    known=[[1, 1], [1, 0], [1, 1], [1, 1], [1, 1]],
    groups=[0, 1, 0, 2, 3],
)
BAGS = [np.full((2, 1), value) for value in (7.0, 1.0, 2.0, 7.0, 4.0)]  # The fourth is a copy.


def test_a_photo_with_an_unknown_label_is_left_out():
    cat = one_class(PHOTOS, "cat", BAGS)
    assert (cat.name, cat.column, cat.rows.tolist()) == ("cat", 1, [0, 2, 3, 4])
    assert cat.relevant.tolist() == [True, True, False, True]
    assert [bag[0, 0] for bag in cat.bags] == [7, 2, 7, 4]


def test_masking_reaches_a_photos_group_and_its_copies():
    masked = one_class(PHOTOS, "cat", BAGS).masked(np.c_[[0.0, 1, 0, 9]], np.array([0]))
    assert masked.ravel().tolist() == [9, 9, 9, 9]
    assert PHOTOS.groups.tolist() == [0, 1, 0, 2, 3]


def test_a_class_on_one_photo_and_its_copy_cannot_be_learned():
    assert [one.is_learnable for one in each_class(PHOTOS, BAGS)] == [False, True]
