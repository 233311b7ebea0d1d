"""The base of the extractors that run a pretrained network, and finding its weights."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from c2i.features.base import PatchExtractor
from c2i.features.regions import REVISION, pooled
from c2i.photos.decoding import PathLike
from c2i.photos.identity import COPY_SIDE
from c2i.photos.index import Keeping, Product
from c2i.runtime.cache import Arrays, file_digest
from c2i.runtime.memory import size_in_words
from c2i.runtime.wording import listed
from c2i_core.arrays import check_count, digest

CONFIG, TENSORS, PREPROCESSING = "config.json", "model.safetensors", "preprocessor_config.json"
DINOV2_SMALL, SIGLIP2_BASE = "facebook/dinov2-small", "google/siglip2-base-patch16-224"
# A saved tagger refuses other weights, so it must not meet whatever the hub has newest.
_REVISIONS = {
    DINOV2_SMALL: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    SIGLIP2_BASE: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}


class NetworkExtractor(PatchExtractor):
    """An extractor with `weights` and a `device`, which a saved tagger may be given anew.

    With `regions`, it pools an image's patches into that many. An entry also holds the
    "class_token", if the network has one.
    """

    weights: PathLike
    device: str
    regions: int | None = None  # For a subclass whose `__init__` does not set it.

    def product(self) -> Product:
        """Return this extractor as the index of photos takes it.

        Internal: regions are so small that they are kept even while tagging.
        """
        product = super().product()
        if self.regions is None:
            return product
        check_count(self.regions, "regions")
        return replace(
            product,
            kind=product.kind and digest(product.kind, REVISION, int(self.regions)),
            decoded_for=COPY_SIDE,
            keeping=Keeping.ALWAYS if product.keeping is Keeping.ALWAYS else Keeping.IF_POSSIBLE,
        )

    def without_regions(self) -> Self:
        """Return the same extractor, but one that gives every patch."""
        (plain := copy(self)).regions = None
        return plain

    def describe(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the descriptors of RGB pixels at the working size, and their boxes."""
        (entry,) = self._run([pixels])
        return entry["descriptors"], entry["boxes"]

    def _run(self, images: Sequence[np.ndarray]) -> list[Arrays]:
        """Return each image's "descriptors", "boxes" and any "class_token"."""
        raise NotImplementedError

    def _describe_together(self, images: Sequence[np.ndarray]) -> list[Arrays]:
        if type(self).describe is not NetworkExtractor.describe:  # A subclass's takes one image.
            entries = super()._describe_together(images)
        else:
            entries = self._run(images)
        if self.regions is None:
            return entries
        return [own | pooled(own["descriptors"], own["boxes"], self.regions) for own in entries]


def batched_by_shape(
    network: Callable[[np.ndarray], np.ndarray], inputs: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return the network's output for each input. Those of one shape go through it together."""
    batches = defaultdict(list)
    for i, values in enumerate(inputs):
        batches[values.shape].append(i)
    outputs: dict[int, np.ndarray] = {}
    for batch in batches.values():
        outputs |= zip(batch, network(np.stack([inputs[i] for i in batch])), strict=True)
    return [outputs[i] for i in range(len(inputs))]


@dataclass(frozen=True)
class Weights:
    """A model's folder, and what its files hold. It compares equal until one of them changes."""

    folder: Path
    digest: str  # Of the tensors. It is the same wherever they lie.
    config_text: bytes
    preprocessing: bytes  # The content of that file, if it was asked for.

    @cached_property
    def config(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.config_text))
        except (ValueError, TypeError) as error:
            raise ValueError(f"{self.folder / CONFIG} is damaged") from error

    def damaged(self, cause: Exception) -> ValueError:
        """Return the error for tensors that cannot be read."""
        return ValueError(f"{self.folder / TENSORS} is damaged: {cause}")

    def lacking(self, tensors: Sequence[str]) -> ValueError:
        """Return the error for tensors that are missing or have the wrong shape."""
        return ValueError(
            f"{self.folder / TENSORS} does not fit its config.json: it lacks "
            f"{listed(sorted(tensors), 2)}, or has them in another shape. Give weights in the "
            f"format of transformers, such as {DINOV2_SMALL}."
        )


def find_weights(name: PathLike, *others: str) -> Weights:
    """Return the model in this folder, or the hub's model of this name, downloaded once.

    `others` are the files that it needs beside its configuration and its tensors.
    """
    folder, files = Path(name).expanduser(), [CONFIG, *others, TENSORS]
    if not folder.is_dir():
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)):
            raise FileNotFoundError(
                f"there is no folder {folder} with a network's weights; name one with weights= "
                "or --weights. A name on the hub has the form owner/model."
            )
        folder = _from_hub(name, files)
    if missing := [file for file in files if not (folder / file).is_file()]:
        raise FileNotFoundError(f"{name} holds no {' and no '.join(missing)}")
    facts = (folder / TENSORS).stat()
    content = _digest(folder / TENSORS, (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns))
    preprocessing = (folder / PREPROCESSING).read_bytes() if PREPROCESSING in others else b""
    return Weights(folder, content, (folder / CONFIG).read_bytes(), preprocessing)


def needs_download(name: PathLike) -> bool:
    """Tell whether `find_weights` would have to fetch the tensors."""
    return not (Path(name).expanduser().is_dir() or isinstance(_at_hand(str(name), TENSORS), str))


def _at_hand(name: str, file: str) -> object:
    import huggingface_hub as hub

    return hub.try_to_load_from_cache(name, file, revision=_REVISIONS.get(name))


def _from_hub(name: str, files: list[str]) -> Path:
    import huggingface_hub as hub

    revision, found = _REVISIONS.get(name), [_at_hand(name, file) for file in files]
    if all(isinstance(path, str) for path in found):
        return Path(str(found[0])).parent  # Works offline, and never changes under a saved model.
    # File by file, since a listing has no timeout. The client retries a 429, a 5xx or a stall.
    download = partial(hub.hf_hub_download, name, revision=revision)
    try:
        if not isinstance(found[-1], str):
            # This comes first, since its tries wait ten seconds each, and a download's a minute.
            url = hub.hf_hub_url(name, TENSORS, revision=revision)
            size = hub.get_hf_file_metadata(url, retry_on_errors=True).size
            print(
                f"Downloading the network {name} ({size_in_words(size or 0)}) from the Hugging "
                f"Face hub to {hub.constants.HF_HUB_CACHE}. This happens only once.",
                file=sys.stderr,
            )
        first = Path(download(files[0]))
        for file in files[1:]:
            download(file, revision=first.parent.name)  # All come from one commit.
    except hub.errors.RemoteEntryNotFoundError as error:
        raise OSError(f"{name} on the Hugging Face hub lacks {' or '.join(files)}.") from error
    except Exception as error:  # The hub's errors and its HTTP client's share no base.
        raise OSError(
            f"{name} could not be fetched from the Hugging Face hub ({_cause(error)}). "
            f"Check the name and the connection, or put its {' and '.join(files)} in a folder and "
            "give that in its place, as with --weights."
        ) from error
    return first.parent


def _cause(error: BaseException) -> str:
    """Return the server's answer or the kind of failure, which the client wraps in its own."""
    inner = error.__cause__ if type(error).__module__.startswith("huggingface_hub") else None
    if (response := getattr(error, "response", None)) is not None:
        return f"it answered {response.status_code} {response.reason_phrase}"
    return _cause(inner) if inner else type(error).__name__


@lru_cache(maxsize=8)
def _digest(file: Path, _version: object) -> str:
    return file_digest(file)
