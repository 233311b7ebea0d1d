"""DINOv2 on ONNX Runtime, with tiny random weights. None of these needs torch or the hub."""

import os
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from c2i.features import DINOv2, DINOv2Vectors, dinov2_graph, on_onnx, on_torch
from c2i.runtime.context import uncached
from tests.tiny_dinov2 import (
    SIDE,
    mean_cosine,
    save_tensors,
    tensors_in,
    tokens_by_definition,
    write_tiny_dinov2,
)

PIXELS = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), "u1")


@pytest.fixture
def folder(tmp_path):
    return write_tiny_dinov2(tmp_path / "weights")


def bag(folder, **options):
    return DINOv2(weights=folder, max_side=SIDE, **options).transform([PIXELS])[0]


@pytest.mark.parametrize("registers", [0, 4])
def test_tokens_are_those_of_the_definition(tmp_path, registers):
    folder = write_tiny_dinov2(tmp_path, registers)
    expected = tokens_by_definition(folder, PIXELS)
    (entry,) = DINOv2(weights=folder, max_side=SIDE).entries([PIXELS])
    assert_allclose(entry["descriptors"], expected[-16:], rtol=1e-3, atol=1e-4)
    assert_allclose(entry["class_token"], expected[0], rtol=1e-3, atol=1e-4)
    assert 0.995 < mean_cosine(bag(folder, precision="int8"), expected[-16:]) < 0.9999999


def test_in_int8_one_huge_token_does_not_flatten_the_others(tmp_path):
    folder = write_tiny_dinov2(tmp_path, registers=1)
    tensors, block = tensors_in(folder), "encoder.layer.0"
    # One neuron fires a thousandfold for the register alone, as in the real models.
    tensors["embeddings.register_tokens"][0, 0, 0] = 1000
    tensors[f"{block}.norm2.weight"][0], tensors[f"{block}.norm2.bias"][0] = 1, 0
    tensors[f"{block}.mlp.fc1.weight"][0] = 1000 * np.eye(32)[0]
    tensors[f"{block}.mlp.fc1.bias"][0] = -4000
    save_tensors(folder, tensors)
    expected = tokens_by_definition(folder, PIXELS)[-16:]
    assert mean_cosine(bag(folder, precision="int8"), expected) > 0.995


def test_an_images_int8_tokens_depend_on_no_other_image(folder):
    others = [np.full((30, SIDE, 3), level, "u1") for level in (0, 255)] + [255 - PIXELS]
    features = DINOv2(weights=folder, max_side=SIDE, precision="int8")
    with uncached():
        assert_array_equal(features.transform([*others, PIXELS])[-1], features.describe(PIXELS)[0])


def test_a_classifiers_weights_in_bfloat16_are_read(folder):
    short = {name: v.astype(ml_dtypes.bfloat16) for name, v in tensors_in(folder).items()}
    save_tensors(folder, {name: values.astype("f4") for name, values in short.items()})
    expected = bag(folder)
    save_tensors(folder, {f"dinov2.{name}": values for name, values in short.items()})
    assert_array_equal(bag(folder), expected)


def test_faulty_weights_are_refused_with_the_cause(folder):
    tensors = tensors_in(folder)
    for faulty in (
        {f"backbone.{name}": tensor for name, tensor in tensors.items()},
        tensors | {"layernorm.bias": np.zeros(7, "f4")},
    ):
        save_tensors(folder, faulty)
        with pytest.raises(ValueError, match=r"does not fit its config\.json: it lacks"):
            bag(folder)
    with pytest.raises(ValueError, match='precision must be "float32" or "int8"'):
        bag(folder, precision="int4")
    for name, content, cause in [
        ("model.safetensors", "{", r"model\.safetensors is damaged"),
        ("config.json", "[1]", r"config\.json is damaged"),
        ("config.json", '{"model_type": "vit"}', "use the features hf:"),
    ]:
        (folder / name).write_text(content, "utf-8")
        with pytest.raises(ValueError, match=cause):
            bag(folder)


def test_the_graph_is_built_once_and_again_if_its_copy_is_damaged(
    folder, empty_cache, monkeypatch, tmp_path_factory
):
    def fresh_start():
        with uncached():  # A process keeps a network loaded, but only by its folder.
            return bag(shutil.copytree(folder, tmp_path_factory.mktemp("copy") / "weights"))

    expected = fresh_start()
    with monkeypatch.context() as patch:
        patch.setattr(dinov2_graph, "build_graph", None)
        assert_array_equal(fresh_start(), expected)
    (entry,) = empty_cache.rglob("networks/*")
    entry.write_bytes(entry.read_bytes()[:-999])
    assert_array_equal(fresh_start(), expected)


def test_it_imports_no_torch_and_sends_no_telemetry(folder):
    code = (
        "import os, sys, numpy; from c2i.features import DINOv2\n"
        "assert 'onnxruntime' not in sys.modules\n"
        "DINOv2(weights=sys.argv[1]).describe(numpy.zeros((14, 14, 3), 'u1'))\n"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    variables = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    said = subprocess.check_output([sys.executable, "-c", code, folder], env=variables, text=True)
    assert said.split() == ["False", "1"]


def test_what_needs_torch_says_how_to_install_it(folder, monkeypatch):
    monkeypatch.setattr(on_torch, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"'cuda' needs torch .* \"\.\[torch\]\""):
        bag(folder, device="cuda")
    monkeypatch.setattr(on_onnx, "is_installed", lambda: False)
    with pytest.raises(ImportError, match="without ONNX Runtime, DINOv2 needs torch"):
        bag(folder)


class Halved(DINOv2):
    def __init__(self, weights):  # As one written before `precision` would, it leaves that out.
        self.weights, self.max_side, self.device, self.batch_size = weights, SIDE, "cpu", 8

    def describe(self, pixels):
        descriptors, boxes = super().describe(pixels)
        return descriptors / 2, boxes


def test_a_subclass_describes_in_its_own_way(folder):
    assert_allclose(Halved(folder).transform([PIXELS])[0], bag(folder) / 2, atol=1e-6)
    vectors = DINOv2Vectors(patches=Halved(folder), n_components=None)
    assert vectors.fit_transform([PIXELS, 255 - PIXELS]).shape == (2, 32)
    with pytest.raises(ValueError, match="multiples of 14"):
        Halved(folder).describe(PIXELS[:20])
