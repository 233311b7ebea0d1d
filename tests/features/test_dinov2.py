"""These run the real network."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from c2i import Tagger, compare, load_dataset
from c2i.experiments.splits import quarter_split
from c2i.features import DINOv2, DINOv2Vectors, on_onnx, on_torch
from c2i.features.dinov2 import WEIGHTS
from c2i.features.network import find_weights
from c2i.models import Annotator, Evidence, Exemplars, PatchProbe
from c2i.runtime.context import uncached
from tests.tiny_dinov2 import mean_cosine

pytestmark = pytest.mark.dinov2


def test_tokens_are_those_of_the_network_called_directly(empty_cache):
    import torch
    from transformers import Dinov2Model

    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, (height, 84, 3), "u1") for height in (56, 28, 56, 56)]
    found = DINOv2(max_side=84, batch_size=2).patches(images)
    vectors = DINOv2Vectors(patches=DINOv2(max_side=84), n_components=None).fit_transform(images)
    network = Dinov2Model.from_pretrained(WEIGHTS)
    for pixels, patches, vector in zip(images, found, vectors, strict=True):
        values = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        with torch.no_grad():
            tokens = network(torch.tensor(values).float().permute(2, 0, 1)[None])[0][0].numpy()
        assert patches.descriptors == pytest.approx(tokens[1:], abs=0.02)
        assert patches.boxes[7].tolist() == [14, 14, 28, 28]
        expected = np.r_[tokens[0], tokens[1:].mean(axis=0)]
        assert vector == pytest.approx(expected / np.linalg.norm(expected), abs=1e-3)


def test_a_saved_tagger_takes_its_weights_from_a_folder_but_no_others(scenes, tmp_path):
    tagger = Tagger(features=DINOv2(max_side=140, margins=(0, 0, 0, 0.1))).fit(scenes[:40])
    tagger.save(tmp_path / "model.c2i")
    folder = shutil.copytree(find_weights(WEIGHTS).folder, tmp_path / "weights")
    loaded, new = Tagger.load(tmp_path / "model.c2i", weights=folder), scenes[40:]
    scores = loaded.scores(new)
    assert scores.equals(tagger.scores(new))
    assert (
        np.array([np.isin(new.classes, t) for t in loaded.tag(new)]) == new.labels
    ).mean() > 0.85
    assert loaded.explain(new.paths[0], "cat").score == pytest.approx(
        scores["cat"].iloc[0], abs=1e-4
    )

    with pytest.raises(ValueError, match="cannot use the device 'abacus'"):
        Tagger.load(tmp_path / "model.c2i", device="abacus").scores(new)
    with (folder / "model.safetensors").open("ab") as file:
        file.write(b"0")
    with pytest.raises(ValueError, match="not the ones that the tagger was trained on"):
        loaded.scores(new)
    with pytest.raises(ValueError, match="damaged"):
        DINOv2(weights=folder).transform(new)
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        DINOv2(weights=tmp_path / "nowhere").transform(new)


def test_torch_refuses_weights_that_do_not_fit_the_network(scenes, tmp_path):
    from safetensors.numpy import load_file, save_file

    folder = shutil.copytree(find_weights(WEIGHTS).folder, tmp_path / "weights")
    tensors = load_file(folder / "model.safetensors")
    for faulty in (
        {f"backbone.{name}": tensor for name, tensor in tensors.items()},
        tensors | {"layernorm.bias": np.zeros(7, "f4")},
    ):
        save_file(faulty, folder / "model.safetensors", {"format": "pt"})
        with pytest.raises(ValueError, match=r"does not fit its config\.json: it lacks"):
            DINOv2(weights=folder, device="cpu:0").transform(scenes[:1])


def test_the_annotator_takes_the_vectors(scenes):
    vectors = DINOv2Vectors(patches=DINOv2(max_side=140), n_components=16)
    annotator = Annotator().fit(vectors.fit_transform(scenes[:40]), scenes.labels[:40])
    assert annotator.score(vectors.transform(scenes[40:]), scenes.labels[40:]) > 0.75


def test_accuracy_on_a_third_of_msrc(real_data):
    photos = load_dataset("msrc", download=False)[::3]
    bags, cv = DINOv2(precision="int8").transform(photos), [quarter_split(photos, 0)]
    models = {"evidence": Evidence(), "exemplars": Exemplars(), "probe": PatchProbe()}
    result = compare(models, bags, photos.labels, cv=cv, groups=photos.groups)
    assert result.summary["map"].min() > 0.93


@pytest.mark.parametrize("name", [WEIGHTS, "facebook/dinov2-with-registers-small"])
def test_onnx_agrees_with_transformers_at_any_size(name, scenes):
    weights = find_weights(name)
    for size in (14, 14), (280, 210), (42, 560):
        with Image.open(scenes.paths[0]) as photo:
            values = (np.asarray(photo.resize(size), "f4").transpose(2, 0, 1) - 115) / 58
        (expected,) = on_torch.hidden_states(weights, "cpu", values[None])
        assert_allclose(on_onnx.tokens(weights, "float32", values), expected, atol=1e-3)
        assert mean_cosine(on_onnx.tokens(weights, "int8", values), expected) > 0.95


def test_another_device_runs_on_torch_in_float32(scenes, empty_cache):
    import torch

    photos, threads = scenes[:5], torch.get_num_threads()
    with uncached():
        found = DINOv2(max_side=84, precision="int8", device="cpu:0", batch_size=2).transform(
            photos
        )
        assert_allclose(found, DINOv2(max_side=84).transform(photos), atol=0.02)
    assert torch.get_num_threads() == threads
