"""What decoding a photo shows. The cache remembers it, so an unchanged photo is decoded once."""

import json
import os
import time
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL
from PIL import Image

from c2i.photos.decoding import UnreadableImageError, capture_time, load_image, photo_digest
from c2i.runtime.cache import entry_path, private_cache_folder, read_entry, write_entry
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import digest

SCAN_SIDE = 320
MINIATURE_SIDE = 32
_REVISION = 2  # Raise it when a look changes, to retire the remembered ones.
_SIGNATURE_SIDE = 16
_DARK = 17
_ARRAYS = "signature", "miniature", "colours", "taken"
_PATCH_SIDE = 24  # Of the classic features.
_SETTLED_NS, _COARSE_NS = 2 * 10**9, 10**6


class Look(NamedTuple):
    """What a small copy of a photo shows."""

    content: str  # Equal for images with equal pixels.
    signature: np.ndarray  # Alike for near-duplicates.
    oddity: str  # Empty for most photos.
    miniature: np.ndarray  # In grey.
    colours: np.ndarray  # The roots of a histogram.
    taken: float  # The capture time in seconds, or NaN.


class _Record(NamedTuple):
    stamp: str  # Empty if the file's dates could not vouch for it.
    file_digest: str  # Empty if the file changed while it was decoded.
    look: Look


def look_at(paths: Sequence[Path], title: str) -> list[Look | UnreadableImageError]:
    """Return a look at each photo, or why it cannot be read. Only new content is decoded."""
    places = [os.path.split(path) for path in paths]
    folders = {folder: _recall(folder) for folder in {folder for folder, _ in places}}
    known = {r.file_digest: r.look for records in folders.values() for r in records.values()}
    looks: dict[int, Look | UnreadableImageError] = {**_unchanged(paths, folders)}
    doubtful = [i for i in range(len(paths)) if i not in looks]
    results = parallel_map(
        partial(_examine, set(known)),
        paths_for_workers([paths[i] for i in doubtful]),
        title,
        per_task=PHOTOS_PER_TASK,
        cluster=True,
    )
    changed = set()
    for i, result in zip(doubtful, results, strict=True):
        if isinstance(result, UnreadableImageError):
            looks[i] = result  # Not remembered, since the cause may pass.
            continue
        stamp, file_digest, new_look = result
        looks[i] = look = new_look or known[file_digest]
        folder, name = places[i]
        old = folders[folder].get(name)
        is_recorded = old and old.stamp == stamp and old.file_digest == file_digest
        if file_digest and not is_recorded:
            folders[folder][name] = _Record(stamp, file_digest, look)
            changed.add(folder)
    for folder in changed:
        _remember(folder, folders[folder])
    return [looks[i] for i in range(len(paths))]


def remembered_looks(paths: Sequence[Path]) -> dict[int, Look]:
    """Return by their places the looks that can be had without opening a photo."""
    folders = {os.path.split(path)[0] for path in paths}
    return _unchanged(paths, {folder: _recall(folder) for folder in folders})


def _unchanged(paths: Sequence[Path], folders: dict[str, dict[str, _Record]]) -> dict[int, Look]:
    records = (folders[folder].get(name) for folder, name in map(os.path.split, paths))
    return {
        i: record.look
        for i, record in enumerate(records)
        if record and record.stamp and record.stamp == _stamp(paths[i])
    }


def signature(pixels: np.ndarray) -> np.ndarray:
    """The gradients of a tiny grey copy, which size, compression and exposure hardly change."""
    size = _SIGNATURE_SIDE, _SIGNATURE_SIDE
    grey = Image.fromarray(pixels).convert("F").resize(size, Image.Resampling.BOX)
    steps = np.concatenate([np.diff(np.asarray(grey), axis=axis).ravel() for axis in (0, 1)])
    # The root keeps one strong edge, such as a horizon, from deciding alone.
    steps = np.sign(steps) * np.sqrt(np.abs(steps))
    steps -= steps.mean()
    return steps / (np.linalg.norm(steps) or 1)


def _examine(
    known: Container[str], path: Path
) -> tuple[str, str, Look | None] | UnreadableImageError:
    """Return a record's fields. If the file's digest is known, it is not decoded."""
    try:
        stamp, file_digest = _stamp(path), photo_digest(path)
        if file_digest in known:
            return stamp, file_digest, None
        pixels = load_image(path, max_side=SCAN_SIDE)
        taken = capture_time(path)
        is_unchanged = stamp == _stamp(path) if stamp else file_digest == photo_digest(path)
    except UnreadableImageError as error:
        return UnreadableImageError(error.path, error.reason)  # Without what its traceback holds.
    seconds = (taken - datetime.min).total_seconds() if taken else np.nan
    look = Look(
        digest(pixels), signature(pixels), _oddity(pixels), *_miniature_and_colours(pixels), seconds
    )
    return stamp, file_digest if is_unchanged else "", look


def _miniature_and_colours(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    image, size = Image.fromarray(pixels), (MINIATURE_SIDE, MINIATURE_SIDE)
    small = np.asarray(image.resize(size, Image.Resampling.BILINEAR), float).reshape(-1, 3)
    # Relative to the mean, so that the exposure does not matter, and shared between two bins.
    levels = (1.5 * small / (small.mean() or 1)).clip(0, 3)
    shares = (1 - np.abs(levels[..., None] - np.arange(4))).clip(0)
    histogram = np.einsum("ni,nj,nk->ijk", *shares.swapaxes(0, 1)).ravel() / len(small)
    miniature = np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR))
    return miniature, np.rint(255 * np.sqrt(histogram)).astype(np.uint8)


def _oddity(pixels: np.ndarray) -> str:
    if (pixels[1:] == pixels[0]).all() and (pixels[0] == pixels[0, 0]).all():
        return "Blank, so with nothing to learn from"
    if min(pixels.shape[:2]) < _PATCH_SIDE:
        return f"Thinner than a patch when at most {SCAN_SIDE} pixels long, so of little use"
    if pixels.max() < _DARK:
        return "Nearly black, as happens to 10 or 12 bits in a 16-bit file"
    return ""


def _stamp(path: Path) -> str:
    """Return what any edit of the file would change, or "" if only its content can tell.

    An editor can restore a file's size and date, but not its time of change. Windows does not give
    that time, and file systems with coarse times, such as FAT, do not keep it. A file that has just
    changed may change again within one tick of the clock.
    """
    try:
        facts = path.stat()
    except OSError:
        return ""
    changed = facts.st_ctime_ns
    if os.name == "nt" or changed % _COARSE_NS == 0 or time.time_ns() - changed < _SETTLED_NS:
        return ""
    return f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {changed}"


def _entry(folder: str) -> Path:
    return entry_path("scans", digest(_REVISION, PIL.__version__, str(Path(folder).resolve())))


def _recall(folder: str) -> dict[str, _Record]:
    private_cache_folder()  # An earlier release left it open, and this run may write nothing.
    if (entry := read_entry(_entry(folder))) is None:
        return {}
    columns = (entry[name] for name in _ARRAYS)
    rows = zip(json.loads(entry["rows"].tobytes()), *columns, strict=True)
    return {
        name: _Record(stamp, file_digest, Look(content, edges, oddity, miniature, colours, taken))
        for (name, stamp, file_digest, content, oddity), edges, miniature, colours, taken in rows
    }


def _remember(folder: str, records: dict[str, _Record]) -> None:
    with suppress(OSError):  # A folder can be read without a cache, only more slowly.
        present = {path.name for path in Path(folder).iterdir()}
        kept = {name: record for name, record in records.items() if name in present}
        rows = [
            (name, stamp, file_digest, look.content, look.oddity)
            for name, (stamp, file_digest, look) in kept.items()
        ]
        arrays = {name: [getattr(own.look, name) for own in kept.values()] for name in _ARRAYS}
        text = np.frombuffer(json.dumps(rows).encode(), np.uint8)
        write_entry(_entry(folder), {"rows": text} | arrays)
