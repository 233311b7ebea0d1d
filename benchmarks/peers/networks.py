"""DINOv2 on ONNX Runtime beside transformers on torch, from the files to the tokens."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

from benchmarks.peers.row import Row
from benchmarks.records import SEED
from benchmarks.timing import agreement, command_cost, empty_cache, race
from c2i import Collection, Tagger
from c2i.features import DINOv2
from c2i.features.network import DINOV2_SMALL, find_weights
from c2i.photos.decoding import image_shape
from c2i.runtime.cache import CATALOGUE, cache_folder
from c2i.runtime.context import uncached
from c2i_core.arrays import slices
from c2i_core.threads import thread_map, workers

_N_PHOTOS, _BATCH, _ROUNDS = 24, 8, 8
_SHAPE, _WORKING_SIZE = (213, 320), (280, 182)  # Most of MSRC's photos, and what they become.
_ON_TORCH = "cpu:0"  # Any device but "cpu" is torch's.


def rows(photos: Collection) -> Iterator[Row]:
    yield from _throughput([p for p in photos.paths if image_shape(p) == _SHAPE][:_N_PHOTOS])
    yield _one_photo(photos)


def _throughput(paths: list[Path]) -> Iterator[Row]:
    network = AutoModel.from_pretrained(find_weights(DINOV2_SMALL).folder).eval()

    def tokens(batch: Sequence[Path], threads: int) -> np.ndarray:
        torch.set_num_threads(threads)
        with torch.inference_mode():
            values = torch.from_numpy(np.stack([_normalised(path) for path in batch]))
            return network(pixel_values=values).last_hidden_state[:, 1:].numpy()

    def in_batches() -> np.ndarray:
        return np.vstack([tokens(paths[part], workers()) for part in slices(len(paths), _BATCH)])

    def photo_per_core() -> np.ndarray:
        return np.vstack(thread_map(lambda path: tokens([path], 1), paths))

    ours = {name: partial(DINOv2(precision=name).transform, paths) for name in ("int8", "float32")}
    with empty_cache(), uncached():
        timed = race(ours | {"batches": in_batches, "cores": photo_per_core}, _ROUNDS)
    theirs = min(timed["batches"], timed["cores"], key=lambda rival: rival.seconds)
    for name, least in ("int8", 0.98), ("float32", 0.9999):
        cosine = _mean_cosine(np.array(timed[name].answer), theirs.answer)
        work = f"DINOv2 in {name}, {len(paths) / timed[name].seconds:.1f} photos a second"
        answers = agreement(cosine > least, f"mean cosine {cosine:.4f}")
        yield Row(work, timed[name].seconds, "transformers", theirs.seconds, answers)


def _normalised(path: Path) -> np.ndarray:
    with Image.open(path) as photo:
        small = photo.convert("RGB").resize((280, 186), Image.Resampling.LANCZOS)
    pixels = np.asarray(small.resize(_WORKING_SIZE, Image.Resampling.BICUBIC)) / 255
    values = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return values.transpose(2, 0, 1).astype(np.float32)


def _mean_cosine(a: np.ndarray, b: np.ndarray) -> float:
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return float(np.mean((a * b).sum(axis=-1) / lengths))


def _one_photo(photos: Collection) -> Row:
    with empty_cache() as folder:
        model, out = Path(folder, "model.c2i"), Path(folder, "predicted.csv")
        Tagger(features="dinov2-int8", random_state=SEED).fit(photos[::3]).save(model)
        command = ["c2i", "tag", str(model), str(photos.paths[1]), "--out", str(out), "--device"]

        def with_new_photo(device: str) -> list[str]:
            """The index would spare either side its network. The ONNX graph stays cached."""
            shutil.rmtree(cache_folder() / CATALOGUE.parent)
            return [*command, device]

        def tags(device: str) -> str:
            run = [sys.executable, "-m", *with_new_photo(device)]
            subprocess.run(run, check=True, capture_output=True)
            return out.read_text("utf-8-sig").splitlines()[1].split(",")[1]

        devices = "cpu", _ON_TORCH
        ours, theirs = race({device: partial(tags, device) for device in devices}).values()
        memory = [command_cost(*with_new_photo(device))["megabytes"] for device in devices]
    is_same = set(ours.answer.split("; ")) == set(theirs.answer.split("; "))
    answers = agreement(is_same, f"the same tags, in {memory[0]:.0f} and {memory[1]:.0f} MB")
    return Row("`c2i tag`, one photo", ours.seconds, "The same on torch", theirs.seconds, answers)
