"""Pooling patches into regions, and all that takes such bags."""

import json
import shutil
import zipfile
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFile
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from c2i import Review, Tagger
from c2i.features import DINOv2, on_onnx
from c2i.features.base import descriptors_of
from c2i.features.regions import border, cell_boxes, covered, grid_boxes, pooled
from tests.command_line import c2i
from tests.tiny_dinov2 import write_tiny_dinov2

GRID = grid_boxes(np.arange(0.0, 80, 10), np.arange(0.0, 60, 10))  # 5 rows of 7.


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_tiny_dinov2(tmp_path_factory.mktemp("weights"))


@pytest.fixture(scope="module")
def regions(weights):
    return DINOv2(weights=weights, max_side=112, regions=8)


@pytest.fixture(scope="module")
def fitted(regions, scenes):
    return Tagger(features=regions).fit(scenes[:40])


@pytest.mark.parametrize("count", [1, 6, 34])
def test_regions_are_wards_clusters_and_hold_their_mean_patch(count):
    patches = np.random.default_rng(count).normal(size=(35, 12))
    entry = pooled(patches, GRID, count)
    points = np.c_[normalize(patches), np.array(list(np.ndindex(5, 7))) * 1.5 / 7]
    expected, found = AgglomerativeClustering(count).fit_predict(points), entry["cells"].ravel()
    assert adjusted_rand_score(expected, found) == 1
    for number, descriptor in enumerate(descriptors_of(entry)):
        mean, own = patches[found == number].mean(axis=0), GRID[found == number]
        assert_allclose(descriptor, mean, atol=np.abs(mean).max() / 250)
        assert entry["boxes"][number].tolist() == [*own.min(axis=0)[:2], *own.max(axis=0)[2:]]


@pytest.mark.parametrize(("count", "expected"), [(6, 6), (99, 35)])
def test_a_blank_or_small_image_has_as_many_regions_as_it_can(count, expected):
    assert_array_equal(descriptors_of(pooled(np.zeros((35, 3)), GRID, count)), [[0] * 3] * expected)


def test_bad_requests_are_named(weights):
    with pytest.raises(ValueError, match="form a grid"):
        pooled(np.ones((34, 3)), GRID[1:], 4)
    with pytest.raises(ValueError, match="regions must"):
        DINOv2(weights=weights, regions=0).transform([np.zeros((30, 30, 3), "u1")])


def test_the_masks_tile_what_the_margins_leave_and_a_point_finds_its_own(weights):
    pixels = np.random.default_rng(0).integers(0, 256, (200, 300, 3), "u1")
    extractor = DINOv2(weights=weights, max_side=112, regions=8, margins=(0.2, 0, 0, 0.1))
    (image,) = extractor.patches([pixels])
    parts = zip(image.boxes, image.masks, strict=True)
    areas = np.array([covered(cell_boxes(box, mask), image.shape) for box, mask in parts])
    assert_array_equal(areas.sum(axis=0), np.pad(np.ones((180, 240)), [(0, 20), (60, 0)]))
    for y, x in np.ndindex(6, 8):
        point = 75 + 30 * x, 15 + 30 * y
        assert areas[image.at(point), point[1], point[0]]
    assert list(map(image.at, image.centres)) == list(range(8))


def test_a_border_runs_round_the_cells_and_their_holes():
    ring = np.pad([[False]], 1, constant_values=True)
    lines = border((10, 20, 40, 80), ring)
    assert np.abs(np.diff(lines, axis=1)).sum() == 2 * (30 + 60) + 2 * (10 + 20)
    assert set(lines[..., 0].ravel()) == {10, 20, 30, 40}


@pytest.mark.parametrize("model", ["exemplars", "evidence", "lc2i-l1", "c2i"])
def test_every_model_explains_by_regions(regions, scenes, model):
    tagger = Tagger(features=regions, model=model, calibrate=False).fit(scenes[:30])
    why, (image,) = tagger.explain(path := scenes.paths[50], "cat"), regions.patches([path])
    assert why.score == pytest.approx(tagger.scores([path])["cat"].item(), rel=1e-3, abs=1e-3)
    assert why.heatmap.sum() == pytest.approx(why.score - why.bias, rel=1e-3, abs=1e-3)
    own = {(tuple(b), m.tobytes()) for b, m in zip(image.boxes.tolist(), image.masks, strict=True)}
    assert {(match.box, match.mask.tobytes()) for match in why.matches} <= own


def test_the_dense_map_is_as_fine_as_the_patches(fitted, regions, scenes):
    (image,) = regions.without_regions().patches([path := scenes.paths[50]])
    expected = fitted.model_.kept_.resemblance(image.descriptors, fitted.classes_.index("cat"))
    x, y = image.centres.astype(int).T
    found, cells = fitted.explain(path, "cat").dense_map()[y, x], regions.patches([path])[0].cells
    by_region = (np.bincount(cells.ravel(), expected) / np.bincount(cells.ravel()))[cells.ravel()]
    # The map is smoothed, but follows the patches within each region.
    assert np.corrcoef(found - by_region, expected - by_region)[0, 1] > 0.8


@pytest.mark.parametrize("with_photos", [False, True])
def test_a_saved_model_keeps_its_regions(fitted, scenes, tmp_path, with_photos):
    fitted.save(path := tmp_path / "model.c2i", with_photos=with_photos)
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("c2i-model.json"))["format"] == 4
    loaded = Tagger.load(path)
    assert_allclose(loaded.scores(scenes[40:]), fitted.scores(scenes[40:]), atol=1e-5)
    for found, kept in zip(loaded.kept_patches("cat"), fitted.kept_patches("cat"), strict=True):
        assert found.source_box == kept.source_box
        assert_array_equal(found.source_mask, kept.source_mask)
    assert any(not own.source_mask.all() for own in loaded.kept_patches("cat"))


def test_a_struck_region_is_not_kept_again(regions, scenes):
    tagger = Tagger(features=regions, calibrate=False).fit(scenes[:40])
    struck = tagger.kept_patches("cat")[0]
    kept = tagger.refit(scenes[:40], strike=[struck]).kept_patches("cat")
    assert kept
    assert not any(np.allclose(own.descriptor, struck.descriptor) for own in kept)


def test_a_click_in_a_review_picks_that_region(regions, library):
    folder, truth = library
    review, name = Review(folder, features=regions), truth["cat"].idxmax()
    (image,) = regions.patches([folder / name])
    review.answer("cat", {name: True}, points={name: tuple(image.centres[5])})
    (kept,) = review.tagger().kept_patches("cat")
    assert kept.source_box == tuple(image.boxes[5])
    assert_array_equal(kept.source_mask, image.masks[5])


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_training_tagging_and_a_review_decode_and_describe_a_photo_once(
    weights, regions, scenes, tmp_path, monkeypatch, suffix
):
    for path, row in zip(scenes.paths[:16], scenes.labels, strict=False):
        (folder := tmp_path / "photos" / ("yes" if row[0] else "no")).mkdir(0o700, True, True)
        with Image.open(path) as photo:
            photo.save(folder / path.with_suffix(suffix).name)
    calls, load, tokens = Counter(), ImageFile.ImageFile.load, on_onnx.tokens

    def counted_load(image):
        calls["decoded"] += bool(image.tile)
        return load(image)

    monkeypatch.setattr(ImageFile.ImageFile, "load", counted_load)
    monkeypatch.setattr(on_onnx, "tokens", lambda *a: calls.update(["described"]) or tokens(*a))
    features = "--features", "dinov2-regions", "--weights", weights, "--max-side", 112
    monkeypatch.setattr(Tagger, "save", lambda tagger, *_, **__: trained.append(tagger))
    trained = []  # Saving would decode the small copies that its crops are cut from.
    assert c2i("train", folder.parent, *features, "--out", tmp_path / "m.c2i").exit_code == 0
    moved = shutil.move(folder.parent, tmp_path / "moved")
    trained[0].tag(sorted(moved.rglob(f"*{suffix}")))
    assert Review(moved, features=trained[0].features_).describe() == 0
    assert calls == {"decoded": 16, "described": 16}


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_map_never_mixes_in_a_later_picture(fitted, scenes, tmp_path, is_replaced):
    why = fitted.explain(shutil.copy(scenes.paths[50], path := tmp_path / "a.png"), "cat")
    path.unlink()
    if is_replaced:
        shutil.copy(scenes.paths[51], path)
    assert why.heatmap.sum() == pytest.approx(why.score - why.bias, abs=1e-3)
    with pytest.raises(ValueError, match="changed or removed"):
        why.dense_map()


def test_a_cautious_threshold_casts_no_doubt_on_labels(fitted):
    gaps = (fitted.quality()["threshold"] - fitted.doubt_thresholds()).dropna()
    assert gaps.min() > -1e-9
    assert gaps.max() > 0.05
