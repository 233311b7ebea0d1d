"""Running a model of transformers. No other module imports torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from c2i.features.network import Weights
from c2i_core.threads import SharedSetting

_UNUSED_TENSORS = ("mask_token", "pooler.")  # Of pretraining and of classifiers.

_loading = threading.Lock()  # So that the threads share one copy.


def require_torch(work: str) -> None:
    """Say what to install for this work, unless torch and transformers are there."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise ImportError(
            f'{work} needs torch and transformers: run pip install ".[torch]" in a checkout of c2i'
        )


def hidden_states(weights: Weights, device: str, values: np.ndarray, **options: Any) -> np.ndarray:
    """Return the last layer's output for images × channels × height × width."""
    import torch

    network = vision_network(weights, device)
    with _restoring_threads, torch.inference_mode():
        torch.set_num_threads(1)  # The other cores have photos of their own.
        output = network(pixel_values=torch.from_numpy(values).to(device), **options)
        return output.last_hidden_state.cpu().numpy()


def vision_network(weights: Weights, device: str) -> Any:
    """Return the model, or its image half if it also reads text."""
    with _loading:
        return _vision_network(weights, device)


def image_processor(weights: Weights) -> Any:
    """Return the model's own preprocessing."""
    with _loading:
        return _image_processor(weights)


@contextmanager
def _same_threads_afterwards() -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(before)


_restoring_threads = SharedSetting(_same_threads_afterwards)


@lru_cache(maxsize=1)
def _vision_network(weights: Weights, device: str) -> Any:
    import torch
    from safetensors import SafetensorError
    from transformers import AutoModel

    is_dinov2 = str(weights.config.get("model_type")).startswith("dinov2")
    try:
        with _loading_from(weights):
            network, report = AutoModel.from_pretrained(
                weights.folder,
                use_safetensors=True,
                trust_remote_code=False,
                # A config.json could name a kernel on the hub instead. Every model has "eager".
                attn_implementation="sdpa" if is_dinov2 else "eager",
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
    except SafetensorError as error:
        raise weights.damaged(error) from error
    # transformers fills these with random numbers. Its version 5 gives each with its two shapes.
    misshapen = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    lacking = {*report["missing_keys"], *misshapen}
    if needed := [name for name in lacking if not any(part in name for part in _UNUSED_TENSORS)]:
        raise weights.lacking(needed)
    network = getattr(network, "vision_model", network)
    try:
        return network.to(torch.device(device), torch.float32).eval()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"torch cannot use the device {device!r}: {error}") from error


@lru_cache(maxsize=1)
def _image_processor(weights: Weights) -> Any:
    from transformers import AutoImageProcessor

    with _loading_from(weights):
        # The fast one needs torchvision, and installing that must not change a saved model's tags.
        return AutoImageProcessor.from_pretrained(
            weights.folder, trust_remote_code=False, use_fast=False
        )


@contextmanager
def _loading_from(weights: Weights) -> Iterator[None]:
    """Keep transformers from listing every unused tensor, and from advising to trust code."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
        raise ValueError(
            f"the model in {weights.folder} needs code of its own, which c2i never runs"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
