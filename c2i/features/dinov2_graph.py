"""DINOv2's vision transformer as an ONNX graph, built from the official tensors."""

from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from c2i.features.network import TENSORS, Weights
from c2i.features.transformer_graph import Block, Graph, Layer
from c2i.runtime.cache import Arrays


def build_graph(weights: Weights, precision: str) -> Arrays:
    """Return the "graph" as bytes, and the "positions" of the patches as rows × columns × d.

    The graph takes an image's "patches", each flattened from channels × 14 × 14, and their
    "positions". It gives the class token, any registers, and the patch tokens.
    """
    config = weights.config
    tensors = _checked_tensors(weights)
    graph = Graph(config["layer_norm_eps"])
    is_int8, width = precision == "int8", config["hidden_size"]

    def layer(name: str) -> Layer:
        matrix = tensors[f"{name}.weight"]
        return matrix, tensors.get(f"{name}.bias", np.zeros(len(matrix), np.float32))

    def scaled(name: str, layer_scale: str) -> Layer:
        (matrix, bias), scale = layer(name), tensors[f"{layer_scale}.lambda1"]
        return matrix * scale[:, None], bias * scale

    matrix, bias = layer("embeddings.patch_embeddings.projection")
    patches = graph.linear("patches", matrix.reshape(width, -1), bias, is_int8=False)
    class_position, positions = np.split(tensors["embeddings.position_embeddings"], [1], axis=1)
    first = [tensors["embeddings.cls_token"] + class_position]
    if config.get("num_register_tokens"):
        first.append(tensors["embeddings.register_tokens"])
    tokens = graph.add("Concat", *first, graph.add("Add", patches, "positions"), axis=1)

    for block in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
        layers = Block(
            first_norm=layer(f"{block}.norm1"),
            query=layer(f"{block}.attention.attention.query"),
            key=layer(f"{block}.attention.attention.key"),
            value=layer(f"{block}.attention.attention.value"),
            output=scaled(f"{block}.attention.output.dense", f"{block}.layer_scale1"),
            second_norm=layer(f"{block}.norm2"),
            widening=layer(f"{block}.mlp.fc1"),
            narrowing=scaled(f"{block}.mlp.fc2", f"{block}.layer_scale2"),
        )
        # The approximation by tanh is far finer than a byte.
        heads = config["num_attention_heads"]
        tokens = graph.block(tokens, layers, heads, is_int8, tanh_gelu=is_int8)

    content = graph.serialised(
        ["patches", "positions"], graph.normalise(tokens, *layer("layernorm"))
    )
    side = round(positions.shape[1] ** 0.5)
    return {
        "graph": np.frombuffer(content, np.uint8),
        "positions": positions.reshape(side, side, width),
    }


def _checked_tensors(weights: Weights) -> Arrays:
    """Return the tensors in float32, if all have the shapes that config.json implies."""
    try:
        stored = load_file(weights.folder / TENSORS)
    except SafetensorError as error:
        raise weights.damaged(error) from error
    # A fine-tuned classifier keeps the network under the name of its type.
    prefix = f"{weights.config['model_type']}."
    tensors = {
        name.removeprefix(prefix): values.astype(np.float32, copy=False)
        for name, values in stored.items()
    }
    shapes = {name: values.shape for name, values in tensors.items()}
    expected = _expected_shapes(weights.config)
    if lacking := [name for name, shape in expected.items() if shapes.get(name) != shape]:
        raise weights.lacking(lacking)
    return {name: tensors[name] for name in expected}


def _expected_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, patch = config["hidden_size"], config["patch_size"]
    inner, n_positions = int(width * config["mlp_ratio"]), (config["image_size"] // patch) ** 2
    shapes: dict[str, tuple[int, ...]] = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 1 + n_positions, width),
    }
    if n_registers := config.get("num_register_tokens"):
        shapes["embeddings.register_tokens"] = (1, n_registers, width)

    def expect(layer: str, *shape: int, has_bias: bool = True) -> None:
        shapes[f"{layer}.weight"] = shape
        if has_bias:
            shapes[f"{layer}.bias"] = shape[:1]

    expect("embeddings.patch_embeddings.projection", width, 3, patch, patch)
    for block in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
        for part in "query", "key", "value":
            expect(f"{block}.attention.attention.{part}", width, width, has_bias=config["qkv_bias"])
        expect(f"{block}.attention.output.dense", width, width)
        expect(f"{block}.mlp.fc1", inner, width)
        expect(f"{block}.mlp.fc2", width, inner)
        for number in 1, 2:
            expect(f"{block}.norm{number}", width)
            shapes[f"{block}.layer_scale{number}.lambda1"] = (width,)
    expect("layernorm", width)
    return shapes
