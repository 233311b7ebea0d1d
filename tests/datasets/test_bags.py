import numpy as np
import pytest

from c2i.datasets import open_source, read_bags

BAGS = list(np.random.default_rng(0).normal(size=(12, 3, 2)))
LABELS = np.eye(2, dtype=int)[np.arange(12) % 2]
NAMED = {"classes": ["sea", "sky"]}


@pytest.fixture
def read(tmp_path):
    def saved_and_read(*bags, **arrays):
        np.savez(tmp_path / "mine.npz", *bags, **arrays)
        return read_bags(tmp_path / "mine.npz")

    return saved_and_read


@pytest.mark.parametrize(
    ("unnamed", "arrays"),
    [
        (BAGS, {"labels": LABELS, **NAMED}),
        ([], {"bags": BAGS, "labels": LABELS.astype(float), "classes": [b"sea", b"sky"]}),
        (
            [],
            {
                "bags": np.pad(BAGS, [(0, 0), (0, 2), (0, 0)]),
                "sizes": [3] * 12,
                "y": LABELS,
                **NAMED,
            },
        ),
        ([], {"X": BAGS, "Y": LABELS > 0, **NAMED}),
        ([], {"descriptors": np.vstack(BAGS), "sizes": [3] * 12, "labels": ["sea", "sky"] * 6}),
        ([], {f"bag_{i}": BAGS[i] for i in range(11, -1, -1)} | {"labels": [0, 1] * 6, **NAMED}),
    ],
)
def test_every_layout_gives_the_same_images(read, unnamed, arrays):
    images = read(*unnamed, **arrays)
    assert (images.classes, images.labels.tolist()) == (["sea", "sky"], (LABELS > 0).tolist())
    np.testing.assert_array_equal(images[[10, 2]].bags, [BAGS[10], BAGS[2]])


def test_groups_unknown_labels_and_the_split_are_kept_and_copies_join(read):
    bags, known = [BAGS[0], BAGS[1], BAGS[2], BAGS[0]], [[1, 0]] * 4
    images = read(
        *bags, labels=np.ones((4, 2)), known=known, groups=[*"abbc"], split=["test", "val"] * 2
    )
    assert (images.groups.tolist(), images.labels.tolist()) == ([0, 1, 1, 0], known)
    assert images.split.tolist() == ["test", "val"] * 2


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"bags": np.array([BAGS[0], BAGS[1][:2]], object)}, "need no objects"),
        ({"patches": BAGS, "labels": LABELS}, "holds no bags, only patches, labels"),
        ({"X": BAGS[0], "labels": LABELS[:3]}, "does not tell the bags apart"),
        ({"bags": BAGS, "labels": LABELS, "group": [0] * 12}, "did you mean groups"),
        ({"bags": BAGS, "labels": [-1, 1] * 6}, "numbers from 0"),
        ({"bags": BAGS, "labels": LABELS, "sizes": [4] * 12}, "sizes must count"),
        ({"bags": BAGS}, "a row for each of 12 bags, but has none"),
        ({"bags": BAGS, "labels": LABELS.T}, r"has the shape \(2, 12\)"),
        ({"bags": BAGS, "labels": 2 * LABELS - 1}, "only True and False"),
        ({"bags": BAGS, "labels": ["sea;sky"] * 12}, "may be several tags"),
        ({"bags": BAGS, "labels": [1, 2] * 6, **NAMED}, "the label 2 is none of the 2 classes"),
        ({"bags": BAGS, "labels": LABELS, "split": [0, 1] * 6}, "must say train"),
        ({"bags": np.full((12, 1, 2), np.nan), "labels": LABELS}, "bag 0 holds NaN"),
        ({"descriptors": np.vstack(BAGS), "sizes": np.arange(0, 36, 3)}, "sizes must count"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(read, arrays, message):
    with pytest.raises(ValueError, match=f"mine.npz.*{message}"):
        read(**arrays)


def test_only_what_needs_no_photo_opens_such_a_file(read, tmp_path):
    read(bags=BAGS, labels=LABELS, **NAMED)
    source = str(tmp_path / "mine.npz")
    assert len(open_source(source, or_bags=True, classes="sky").bags) == 12
    with pytest.raises(ValueError, match="this needs photos"):
        open_source(source)
    with pytest.raises(ValueError, match="has its own labels"):
        open_source(source, "tags.csv", or_bags=True)


def test_an_array_that_is_not_read_is_named(read):
    assert read(bags=BAGS, labels=LABELS, mask=[1]).problems == [
        "These arrays were not read: mask."
    ]
