"""Finding DINOv2's weights and running the network. No other module imports torch."""

import json
import re
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from c2i.datasets.decoding import PathLike
from c2i.datasets.wording import listed
from c2i.runtime.cache import file_digest

WEIGHTS = "facebook/dinov2-small"
PATCH = 14  # Pixels on a side.
# A saved tagger refuses other weights, so it must not meet whatever the hub has newest.
_REVISIONS = {WEIGHTS: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_UNUSED_TENSORS = {"embeddings.mask_token"}  # Only pretraining masks patches.
_FILES = ("config.json", "model.safetensors")  # Neither can hold code.
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def weights_folder(weights: PathLike) -> Path:
    """The folder itself, or the hub's copy of the model of that name, downloaded once."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise ImportError(
            'the dinov2 features need torch and transformers: run pip install ".[dinov2]" '
            "in a checkout of c2i"
        )
    folder = Path(weights).expanduser()
    if not folder.is_dir():
        if not (isinstance(weights, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", weights)):
            raise FileNotFoundError(
                f"there is no folder {folder} with DINOv2's weights; "
                "name one with weights= or --weights"
            )
        folder = _from_hub(weights)
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        raise FileNotFoundError(f"{weights} holds no {' and no '.join(missing)}")
    try:
        config = dict(json.loads(configuration(folder)))
    except (ValueError, TypeError) as error:
        raise ValueError(f"the config.json of {weights} is damaged") from error
    if not str(config.get("model_type")).startswith("dinov2") or config.get("patch_size") != PATCH:
        raise ValueError(f"{weights} is not a DINOv2 model with {PATCH}-pixel patches")
    return folder


def fingerprint(folder: Path) -> str:
    """The same for the same weights, wherever they lie."""
    file = folder / _FILES[1]
    return _content_digest(file, file.stat().st_mtime_ns)


def configuration(folder: Path) -> bytes:
    """The content of config.json, on which the tokens depend beside the weights."""
    return (folder / _FILES[0]).read_bytes()


def tokens(folder: Path, device: str, pixels: np.ndarray) -> np.ndarray:
    """Images × tokens × d, from images × height × width × RGB. The class token is the first, and
    the patches are the last, in row order."""
    import torch

    network = _network(folder, (fingerprint(folder), configuration(folder)), device)
    values = torch.from_numpy((pixels / np.float32(255) - _MEAN) / _SPREAD).permute(0, 3, 1, 2)
    with torch.inference_mode():
        return network(pixel_values=values.to(device)).last_hidden_state.cpu().numpy()


def _from_hub(name: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    revision = _REVISIONS.get(name)
    found = [try_to_load_from_cache(name, file, revision=revision) for file in _FILES]
    if all(isinstance(path, str) for path in found):
        return Path(str(found[0])).parent  # Works offline, and never changes under a saved model.
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(_FILES)))
    except Exception as error:  # The hub's errors and its HTTP client's share no base.
        raise OSError(
            f"{name} is not a folder, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Offline, give a folder with its {' and '.join(_FILES)}."
        ) from error


@lru_cache(maxsize=8)
def _content_digest(file: Path, _modified: int) -> str:
    return file_digest(file)


@lru_cache(maxsize=1)
def _network(folder: Path, _content: object, device: str) -> Any:
    import torch

    network = _loaded(folder)
    try:
        return network.to(torch.device(device), torch.float32).eval()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"torch cannot use the device {device!r}: {error}") from error


def _loaded(folder: Path) -> Any:
    """The network, unless transformers had to fill any of its tensors with random numbers."""
    from safetensors import SafetensorError
    from transformers import AutoModel
    from transformers.utils import logging

    file, verbosity = folder / _FILES[1], logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()  # It would list every tensor that the error below counts.
    try:
        network, report = AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    except SafetensorError as error:
        raise ValueError(f"{file} is damaged: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
    # transformers 4 gives the names alone, and 5 gives each with its two shapes.
    misshapen = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    if lacking := sorted({*report["missing_keys"], *misshapen} - _UNUSED_TENSORS):
        raise ValueError(
            f"{file} does not fit its config.json: it lacks {listed(lacking, 2)}, or has them in "
            f"another shape. Give weights in the format of transformers, such as {WEIGHTS}."
        )
    return network
