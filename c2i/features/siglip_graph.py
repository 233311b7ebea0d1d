"""SigLIP's two transformers as ONNX graphs, built from the official tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from c2i.features.transformer_graph import Block, Graph, Layer

Tensors = Callable[[str], np.ndarray]  # Reads one by its name.

# config.json names only what differs from these.
_USUAL: dict[str, Any] = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
}
_BLOCK = (
    *("layer_norm1", "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    *("self_attn.out_proj", "layer_norm2", "mlp.fc1", "mlp.fc2"),
)


class _Tower:
    def __init__(self, tensors: Tensors, config: dict[str, Any], name: str) -> None:
        self._tensors, self._name = tensors, name
        self._config = _USUAL | config.get(f"{name}_config", {})
        self.graph = Graph(self._config["layer_norm_eps"])
        self.heads = self._config["num_attention_heads"]

    def tensor(self, name: str) -> np.ndarray:
        return self._tensors(f"{self._name}_model.{name}")

    def layer(self, name: str) -> Layer:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def encoded(self, tokens: str, last_norm: str, is_int8: bool) -> str:
        tokens = self.graph.add("Add", tokens, self.tensor("embeddings.position_embedding.weight"))
        for i in range(self._config["num_hidden_layers"]):
            block = Block(*(self.layer(f"encoder.layers.{i}.{name}") for name in _BLOCK))
            tokens = self.graph.block(tokens, block, self.heads, is_int8, tanh_gelu=True)
        return self.graph.normalise(tokens, *self.layer(last_norm))


def image_graph(tensors: Tensors, config: dict[str, Any], is_int8: bool) -> bytes:
    """Return the graph from an image's flattened patches, as "input", to its vector."""
    tower = _Tower(tensors, config, "vision")
    graph, (matrix, bias) = tower.graph, tower.layer("embeddings.patch_embedding")
    patches = graph.linear("input", matrix.reshape(len(matrix), -1), bias, is_int8=False)
    tokens = tower.encoded(patches, "post_layernorm", is_int8)

    # The head pools the tokens, by the attention of one learned query.
    joined = (tower.tensor(f"head.attention.in_proj_{part}") for part in ("weight", "bias"))
    query, key, value = zip(*(np.split(own, 3) for own in joined), strict=True)
    asked = tower.tensor("head.probe") @ query[0].T + query[1]
    answers = (graph.linear(tokens, matrix, bias, is_int8=False) for matrix, bias in (key, value))
    pooled = graph.attention(asked, *answers, heads=tower.heads)
    pooled = graph.linear(pooled, *tower.layer("head.attention.out_proj"), is_int8=False)
    norm, widening, narrowing = (tower.layer(f"head.{n}") for n in ("layernorm", *_BLOCK[-2:]))
    vector = graph.perceptron(pooled, norm, widening, narrowing, is_int8=False, tanh_gelu=True)
    return graph.serialised(["input"], vector)


def text_graph(tensors: Tensors, config: dict[str, Any], is_int8: bool) -> bytes:
    """Return the graph from a text's embedded tokens, as "input". Its last row is the vector."""
    tower = _Tower(tensors, config, "text")
    tokens = tower.encoded("input", "final_layer_norm", is_int8)
    vectors = tower.graph.linear(tokens, *tower.layer("head"), is_int8=False)
    return tower.graph.serialised(["input"], vectors)
