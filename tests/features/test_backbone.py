"""Small networks with random weights, and the real ResNet-50."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from c2i import Tagger
from c2i.features import Backbone
from tests.command_line import c2i

pytestmark = pytest.mark.dinov2

PIXELS = np.random.default_rng(0).integers(0, 256, (120, 200, 3), "u1")
SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
GRID = {"image_size": 64, "patch_size": 16, "intermediate_size": 64}
SQUASH = {"image_processor_type": "ViTImageProcessor", "size": {"height": 64, "width": 64}}
CROP = {
    "image_processor_type": "ConvNextImageProcessor",
    "size": {"shortest_edge": 64},
    "crop_pct": 0.8,
}


def saved(folder, kind, config, preprocessing):
    import torch
    import transformers

    torch.manual_seed(0)
    model_class = getattr(transformers, kind)
    model_class(model_class.config_class(**config)).save_pretrained(folder)
    colours = {"image_mean": [0.2, 0.5, 0.7], "image_std": [0.4, 0.3, 0.2]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing | colours), "utf-8")
    return folder


@pytest.fixture
def vit(tmp_path):
    return saved(tmp_path / "vit", "ViTForImageClassification", SMALL | GRID, SQUASH)


@pytest.fixture
def resnet(tmp_path):
    config = {"embedding_size": 8, "hidden_sizes": [8, 16, 32], "depths": [1, 1, 1]}
    return saved(tmp_path / "resnet", "ResNetForImageClassification", config, CROP)


def directly(name):
    import torch
    from transformers import AutoImageProcessor, AutoModel

    inputs = AutoImageProcessor.from_pretrained(name, use_fast=False)(PIXELS, return_tensors="pt")
    with torch.no_grad():
        return AutoModel.from_pretrained(name).eval()(**inputs).last_hidden_state[0].numpy()


def extent(patches):
    return [*patches.boxes[0, :2], *patches.boxes[-1, 2:]]


def test_a_vits_patch_tokens_cover_the_squashed_image(vit):
    (found,) = Backbone(vit).patches([PIXELS])
    assert_allclose(found.descriptors, directly(vit)[1:], atol=1e-4)
    assert found.boxes[6].tolist() == [100, 30, 150, 60]
    assert extent(found) == [0, 0, 200, 120]


def test_a_resnets_map_covers_the_central_crop(resnet):
    (found,) = Backbone(resnet).patches([PIXELS])
    assert_allclose(found.descriptors, directly(resnet).reshape(32, -1).T, atol=1e-4)
    assert_allclose(extent(found), [52, 12, 148, 108], atol=1)  # 0.8 of the shorter side.


def test_the_real_resnet(empty_cache):
    (found,) = Backbone("microsoft/resnet-50").patches([PIXELS])
    assert_allclose(
        found.descriptors, directly("microsoft/resnet-50").reshape(2048, 49).T, atol=1e-3
    )
    assert_allclose(extent(found), [47.5, 7.5, 152.5, 112.5], atol=1)


@pytest.mark.parametrize("max_side", [None, 128])
@pytest.mark.parametrize("kind", ["vit", "resnet"])
def test_a_mark_changes_the_descriptor_whose_box_holds_it(request, kind, max_side):
    features = Backbone(request.getfixturevalue(kind), max_side=max_side, margins=(0.1, 0, 0, 0))
    plain = np.full((300, 400, 3), 128, "u1")
    (before,) = features.patches([plain])
    for box in before.boxes[[5, 6, 9]].astype(int):
        marked = plain.copy()
        marked[box[1] : box[3], box[0] : box[2]] = 255, 0, 0
        change = np.linalg.norm(features.transform([marked])[0] - before.descriptors, axis=1)
        # A convolution's cell looks at its own corner, and so sees half of its neighbours.
        reach = 1.1 * (box[2:] - box[:2]).max() if kind == "resnet" else 1
        assert np.abs(before.boxes[change.argmax()] - box).max() <= reach
    if max_side:
        assert_allclose(extent(before), [40, 0, 400, 300])


def test_a_swin_and_the_image_half_of_clip(tmp_path):
    stages = {"embed_dim": 8, "depths": [1, 1, 1], "num_heads": [1, 1, 1], "window_size": 4}
    swin = saved(tmp_path / "swin", "SwinModel", stages | {"image_size": 64}, SQUASH)
    halves = {"vision_config": SMALL | GRID, "text_config": SMALL}
    clip = saved(tmp_path / "clip", "CLIPModel", halves, SQUASH)
    for folder in swin, clip:
        (found,) = Backbone(folder).patches([PIXELS])
        assert (found.descriptors.shape, extent(found)) == ((16, 32), [0, 0, 200, 120])


def test_tiny_and_thin_images_get_real_boxes(resnet):
    for patches in Backbone(resnet).patches([PIXELS[:1, :1], PIXELS[:3], PIXELS[:, :2]]):
        assert (patches.boxes[:, 2:] > patches.boxes[:, :2]).all()


def test_tokens_that_are_no_grid_are_refused(tmp_path):
    folder = saved(tmp_path, "ViTMAEModel", SMALL | GRID, SQUASH)  # It drops patches at random.
    with pytest.raises(ValueError, match="cannot be placed"):
        Backbone(folder).transform([PIXELS])


@pytest.mark.parametrize(
    ("file", "fields"),
    [
        ("config.json", {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Mine"}}),
        (
            "preprocessor_config.json",
            {"image_processor_type": "Mine", "auto_map": {"AutoImageProcessor": "mine.Mine"}},
        ),
    ],
)
def test_a_models_own_code_is_never_run(vit, file, fields):
    (vit / "mine.py").write_text(f"open({str(vit / 'ran')!r}, 'w')", "utf-8")
    (vit / file).write_text(json.dumps(json.loads((vit / file).read_bytes()) | fields), "utf-8")
    with pytest.raises(ValueError, match="needs code of its own"):
        Backbone(vit).transform([PIXELS])
    assert not (vit / "ran").exists()


@pytest.mark.parametrize(
    ("kind", "model"), [("vit", "evidence"), ("resnet", "evidence"), ("resnet", "cml")]
)
def test_it_trains_saves_loads_and_explains(request, kind, model, few_photos, tmp_path):
    folder, path = request.getfixturevalue(kind), tmp_path / "model.c2i"
    c2i("train", few_photos, "--features", f"hf:{folder}", "--model", model, "--out", path)
    photo = sorted(few_photos.iterdir())[-1]
    scores = Tagger.load(path).scores([photo])
    loaded = Tagger.load(path, weights=(moved := folder.rename(tmp_path / "moved")))
    assert loaded.scores([photo]).equals(scores)
    assert loaded.explain(photo, "cat").score == pytest.approx(scores["cat"].item(), abs=1e-4)
    c2i("explain", path, photo, "cat", "--weights", moved, "--out", tmp_path / "why.png")
    assert Image.open(tmp_path / "why.png").width > 500

    (moved / "preprocessor_config.json").write_text(json.dumps(SQUASH), "utf-8")
    with pytest.raises(ValueError, match="not the ones that the tagger was trained on"):
        loaded.scores([photo])


def test_regions_pool_the_cells_of_any_network(vit, resnet):
    for folder in vit, resnet:
        (cells,), (image,) = (Backbone(folder, regions=n).patches([PIXELS]) for n in (None, 5))
        means = [cells.descriptors[image.cells.ravel() == n].mean(axis=0) for n in range(5)]
        assert_allclose(image.descriptors, means, atol=np.abs(means).max() / 250)
        assert [image.at(centre) for centre in cells.centres] == image.cells.ravel().tolist()
