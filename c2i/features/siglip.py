"""SigLIP 2 (Tschannen et al. 2025), which says how well a text fits a photo."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open

from c2i.features import on_onnx
from c2i.features.network import SIGLIP2_BASE, TENSORS, Weights, find_weights
from c2i.photos.decoding import NO_MARGINS, Margins, PathLike
from c2i.photos.index import Product, SmallCopy
from c2i.runtime.cache import Arrays, cached
from c2i_core.arrays import digest

TOKENIZER = "tokenizer.model"
_REVISION = 1  # Raise it when a graph or a vector changes, to retire the cached ones.
_DECODED_SIDE = 448  # The network takes a square of 224, so the shorter side needs that much too.
_USUAL_SIDE, _USUAL_PATCH = 224, 16

_loading = threading.Lock()  # So that the threads share one copy.


@dataclass(frozen=True)
class SigLIP:
    """Gives photos and texts vectors of unit length, on ONNX Runtime.

    Args:
        weights: a model of a fixed resolution, by its name on the Hugging Face hub or its folder.
        margins: the shares of each image to ignore: left, top, right, bottom.
        is_int8: for the photos. A text is short, and so is always computed in float32.
    """

    weights: PathLike = SIGLIP2_BASE
    margins: Margins = NO_MARGINS
    is_int8: bool = True

    def product(self) -> Product:
        """Return a photo's "vector" as the index of photos takes it."""
        weights = self._weights()

        def make(copies: Sequence[SmallCopy]) -> list[Arrays]:
            return [{"vector": self._image_vector(weights, copy.pixels)} for copy in copies]

        kind = digest(_REVISION, weights.digest, weights.config_text, self.margins, self.is_int8)
        return Product(kind, make, _DECODED_SIDE, self.margins)

    def text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Return a row for each text. Only its first 63 tokens count."""
        from sentencepiece import SentencePieceProcessor

        weights, vectors = self._weights(), []
        tokenizer = SentencePieceProcessor(model_proto=(weights.folder / TOKENIZER).read_bytes())
        session = _session(weights, "text", is_int8=False)
        with _tensors(weights) as file:
            table = file.get_slice("text_model.embeddings.token_embedding.weight")
            length = len(file.get_tensor("text_model.embeddings.position_embedding.weight"))
            for text in texts:  # The network has seen only lower case, padded to the full length.
                tokens = [*tokenizer.encode(text.lower())[: length - 1], tokenizer.eos_id()]
                tokens += [tokenizer.pad_id()] * (length - len(tokens))
                rows = np.concatenate([table[token : token + 1] for token in tokens])
                vectors.append(_unit_output(session, rows))
        return np.array(vectors)

    def log_odds(self, cosines: np.ndarray) -> np.ndarray:
        """Return the network's log odds that a text is a photo's own caption."""
        with _tensors(self._weights()) as file:
            return cosines * np.exp(file.get_tensor("logit_scale")) + file.get_tensor("logit_bias")

    def _image_vector(self, weights: Weights, pixels: np.ndarray) -> np.ndarray:
        with _loading:
            session = _session(weights, "image", is_int8=self.is_int8)
        config = weights.config.get("vision_config", {})
        side, patch = config.get("image_size", _USUAL_SIDE), config.get("patch_size", _USUAL_PATCH)
        square = Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR)
        values, cells = np.asarray(square, np.float32) / 127.5 - 1, side // patch
        patches = values.reshape(cells, patch, cells, patch, 3).transpose(0, 2, 4, 1, 3)
        return _unit_output(session, patches.reshape(cells**2, -1)).astype(np.float16)

    def _weights(self) -> Weights:
        if not on_onnx.is_installed():
            raise ImportError("SigLIP needs ONNX Runtime, which this platform lacks")
        weights = find_weights(self.weights, TOKENIZER)
        if weights.config.get("model_type") != "siglip":
            raise ValueError(f"{self.weights} is not a SigLIP model, such as {SIGLIP2_BASE}")
        return weights


def _unit_output(session: Any, rows: np.ndarray) -> np.ndarray:
    (output,) = session.run(None, {"input": rows[None].astype(np.float32)})
    return output[0, -1] / np.linalg.norm(output[0, -1])


@contextmanager
def _tensors(weights: Weights) -> Iterator[Any]:
    """Open the tensors without reading them. Half of the file is a table of all the tokens."""
    try:
        with safe_open(weights.folder / TENSORS, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise weights.damaged(error) from error


@lru_cache(maxsize=2)
def _session(weights: Weights, tower: str, *, is_int8: bool) -> Any:
    def build() -> Arrays:
        from c2i.features.siglip_graph import image_graph, text_graph

        with _tensors(weights) as file:
            graph = (image_graph if tower == "image" else text_graph)(
                lambda name: file.get_tensor(name).astype(np.float32), weights.config, is_int8
            )
        return {"graph": np.frombuffer(graph, np.uint8)}

    key = digest(_REVISION, weights.digest, weights.config_text, tower, is_int8)
    return on_onnx.open_session(cached("networks", key, build, required=False)["graph"])
