"""DINOv2's vision transformer as an ONNX graph, built from the official tensors."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import SafetensorError
from safetensors.numpy import load_file

from c2i.features.network import TENSORS, Weights
from c2i.runtime.cache import Arrays

_FUSED = "com.microsoft"  # The domain of ONNX Runtime's own operators.
# Without VNNI, x86 adds two products of bytes in 16 bits, which a weight of 127 could overflow.
_LARGEST_INT8 = 63


def build_graph(weights: Weights, precision: str) -> Arrays:
    """Return the "graph" as bytes, and the "positions" of the patches as rows × columns × d.

    The graph takes an image's "patches", each flattened from channels × 14 × 14, and their
    "positions". It gives the class token, any registers, and the patch tokens.
    """
    config = weights.config
    tensors = _checked_tensors(weights)
    graph = _Graph(config["layer_norm_eps"])
    is_int8, width = precision == "int8", config["hidden_size"]

    def layer(name: str) -> tuple[np.ndarray, np.ndarray]:
        matrix = tensors[f"{name}.weight"]
        return matrix, tensors.get(f"{name}.bias", np.zeros(len(matrix), np.float32))

    def after_norm(normalised: str, norm: str, name: str) -> str:
        # The norm's gains differ widely, so its output fits bytes better without them.
        (gain, shift), (matrix, bias) = layer(norm), layer(name)
        return graph.linear(normalised, matrix * gain, bias + matrix @ shift, is_int8)

    def scaled(name: str, layer_scale: str) -> tuple[np.ndarray, np.ndarray]:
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
        normalised = graph.normalise(tokens, np.ones(width, np.float32))
        inputs = [
            after_norm(normalised, f"{block}.norm1", f"{block}.attention.attention.{part}")
            for part in ("query", "key", "value")
        ]
        heads = config["num_attention_heads"]
        attended = graph.add("MultiHeadAttention", *inputs, num_heads=heads, domain=_FUSED)
        output = scaled(f"{block}.attention.output.dense", f"{block}.layer_scale1")
        tokens = graph.add("Add", tokens, graph.linear(attended, *output, is_int8))

        normalised = graph.normalise(tokens, np.ones(width, np.float32))
        hidden = after_norm(normalised, f"{block}.norm2", f"{block}.mlp.fc1")
        # FastGelu's approximation is far finer than a byte.
        hidden = graph.add("FastGelu" if is_int8 else "Gelu", hidden, domain=_FUSED)
        output = scaled(f"{block}.mlp.fc2", f"{block}.layer_scale2")
        tokens = graph.add("Add", tokens, graph.linear_after_gelu(hidden, *output, is_int8))

    content = graph.serialised(
        ["patches", "positions"], graph.normalise(tokens, *layer("layernorm"))
    )
    side = round(positions.shape[1] ** 0.5)
    return {
        "graph": np.frombuffer(content, np.uint8),
        "positions": positions.reshape(side, side, width),
    }


class _Graph:
    """Collects operators. Each method takes names of values, and returns that of its result."""

    def __init__(self, epsilon: float) -> None:
        self._epsilon = epsilon
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        result = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def normalise(self, values: str, *gain_and_shift: np.ndarray) -> str:
        return self.add("LayerNormalization", values, *gain_and_shift, epsilon=self._epsilon)

    def linear(self, values: str, matrix: np.ndarray, bias: np.ndarray, is_int8: bool) -> str:
        """Multiply by outputs × inputs. In int8, each output has a scale of its own."""
        if not is_int8:
            return self.add("Add", self.add("MatMul", values, matrix.T), bias)
        scales = np.abs(matrix).max(axis=1).clip(np.finfo(np.float32).tiny) / _LARGEST_INT8
        rounded, no_zero_point = np.rint(matrix.T / scales).astype(np.int8), ""
        return self.add(
            "DynamicQuantizeMatMul", values, rounded, scales, no_zero_point, bias, domain=_FUSED
        )

    def linear_after_gelu(
        self, values: str, matrix: np.ndarray, bias: np.ndarray, is_int8: bool
    ) -> str:
        """Multiply as `linear` does, but in int8 give each token a scale of its own too.

        Here a few tokens can be hundreds of times the others' size, above all in the larger models
        and those with registers. On one scale, the others would be rounded to nothing.
        """
        if not is_int8:
            return self.linear(values, matrix, bias, is_int8)
        peaks = self.add("Max", self.add("ReduceMax", values, axes=[2]), np.ones(1, np.float32))
        levelled = self.add("Mul", values, self.add("Reciprocal", peaks))
        product = self.linear(levelled, matrix, np.zeros_like(bias), is_int8)
        return self.add("Add", self.add("Mul", product, peaks), bias)

    def serialised(self, inputs: list[str], output: str) -> bytes:
        def declared(name: str) -> Any:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None])

        graph = helper.make_graph(
            self._nodes, "dinov2", list(map(declared, inputs)), [declared(output)], self._constants
        )
        # Left to itself, onnx writes its newest version, which an older runtime refuses.
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
        return name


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
