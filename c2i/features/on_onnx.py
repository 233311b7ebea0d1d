"""Running networks on ONNX Runtime, an image at a time and on the calling thread alone."""

import os
import threading
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL import Image

from c2i.features.network import Weights
from c2i.runtime.cache import Arrays, cached
from c2i_core.arrays import digest
from c2i_core.threads import single_threaded_blas

PATCH = 14  # Pixels on a side.
_GRAPH_REVISION = 1  # Raise it when the graph changes, to retire the cached ones.
_SIZES = ("hidden_size", "num_hidden_layers", "num_attention_heads", "mlp_ratio", "image_size")

_loading = threading.Lock()  # So that the threads share one copy.


@cache
def is_installed() -> bool:
    """Whether ONNX Runtime is there. It has no wheel for some platforms."""
    return bool(find_spec("onnxruntime") and find_spec("onnx"))


def fits(config: dict[str, Any]) -> bool:
    """Whether the graph is that of this model, as it is for every official size but giant."""
    return (
        {*_SIZES, "layer_norm_eps", "qkv_bias"} <= config.keys()
        and config.get("hidden_act") == "gelu"
        and not config.get("use_swiglu_ffn")
    )


@single_threaded_blas
def tokens(weights: Weights, precision: str, values: np.ndarray) -> np.ndarray:
    """Return tokens × d for channels × height × width. The class token comes first, and the
    patches last, in row order."""
    with _loading:
        session, positions = _loaded(weights, precision)
    rows, columns = values.shape[1] // PATCH, values.shape[2] // PATCH
    patches = values.reshape(3, rows, PATCH, columns, PATCH).transpose(1, 3, 0, 2, 4)
    antialias = weights.config["model_type"] == "dinov2_with_registers"
    down, across = (_bicubic(len(positions), size, antialias) for size in (rows, columns))
    inputs = {"patches": patches, "positions": across @ np.tensordot(down, positions, 1)}
    (output,) = session.run(None, {k: v.reshape(1, rows * columns, -1) for k, v in inputs.items()})
    return output[0]


def open_session(graph: np.ndarray) -> Any:
    """Return a session of the runtime for a graph's bytes."""
    # Unless both are set, the runtime reports its use to its maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The other cores have photos of their own.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph.tobytes(), options, ["CPUExecutionProvider"])


@lru_cache(maxsize=2)
def _loaded(weights: Weights, precision: str) -> tuple[Any, np.ndarray]:
    built = _graph(weights, precision)
    return open_session(built["graph"]), built["positions"]


def _graph(weights: Weights, precision: str) -> Arrays:
    def build() -> Arrays:
        from c2i.features.dinov2_graph import build_graph

        return build_graph(weights, precision)

    key = digest(_GRAPH_REVISION, weights.digest, weights.config_text, precision)
    return cached("networks", key, build, required=False)


@lru_cache(maxsize=256)
def _bicubic(old: int, new: int, antialias: bool) -> np.ndarray:
    """Return the matrix, new × old, by which torch resizes the position embeddings."""
    if antialias:  # Here torch follows Pillow.
        identity = Image.fromarray(np.eye(old, dtype=np.float32))
        return np.asarray(identity.resize((old, new), Image.Resampling.BICUBIC))
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    t, a = np.abs(centres - taps), -0.75  # Keys's cubic convolution.
    shares = np.where(t <= 1, (a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t - 1) * (t - 2) ** 2)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), shares)
    return matrix
