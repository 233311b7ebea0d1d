"""A transformer's blocks as an ONNX graph, in float32 or in int8."""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_FUSED = "com.microsoft"  # The domain of ONNX Runtime's own operators.
# Without VNNI, x86 adds two products of bytes in 16 bits, which a weight of 127 could overflow.
_LARGEST_INT8 = 63

Layer = tuple[np.ndarray, np.ndarray]  # A matrix, outputs × inputs, or a norm's gains; and a bias.


class Block(NamedTuple):
    first_norm: Layer
    query: Layer
    key: Layer
    value: Layer
    output: Layer
    second_norm: Layer
    widening: Layer
    narrowing: Layer


class Graph:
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

    def block(
        self, tokens: str, block: Block, heads: int, is_int8: bool, *, tanh_gelu: bool
    ) -> str:
        """Add self-attention and then the perceptron, each after a norm and with a residual."""
        normalised = self._standardised(tokens, block.first_norm)
        inputs = [
            self.linear(normalised, *_after_norm(block.first_norm, layer), is_int8)
            for layer in (block.query, block.key, block.value)
        ]
        attended = self.linear(self.attention(*inputs, heads=heads), *block.output, is_int8)
        tokens = self.add("Add", tokens, attended)
        layers = block.second_norm, block.widening, block.narrowing
        return self.perceptron(tokens, *layers, is_int8, tanh_gelu=tanh_gelu)

    def attention(self, *query_key_value: str | np.ndarray, heads: int) -> str:
        return self.add("MultiHeadAttention", *query_key_value, num_heads=heads, domain=_FUSED)

    def perceptron(
        self,
        tokens: str,
        norm: Layer,
        widening: Layer,
        narrowing: Layer,
        is_int8: bool,
        *,
        tanh_gelu: bool,
    ) -> str:
        normalised = self._standardised(tokens, norm)
        hidden = self.linear(normalised, *_after_norm(norm, widening), is_int8)
        hidden = self.add("FastGelu" if tanh_gelu else "Gelu", hidden, domain=_FUSED)
        return self.add("Add", tokens, self.linear_after_gelu(hidden, *narrowing, is_int8))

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
            self._nodes, "c2i", list(map(declared, inputs)), [declared(output)], self._constants
        )
        # Left to itself, onnx writes its newest version, which an older runtime refuses.
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()

    def _standardised(self, tokens: str, norm: Layer) -> str:
        return self.normalise(tokens, np.ones_like(norm[0]))

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
        return name


def _after_norm(norm: Layer, layer: Layer) -> Layer:
    """Fold a norm's gains into the next layer. They differ widely, and so would not fit bytes."""
    (gain, shift), (matrix, bias) = norm, layer
    return matrix * gain, bias + matrix @ shift
