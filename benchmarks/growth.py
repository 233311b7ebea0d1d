"""How the commands' time and memory grow with the photos, each from an empty cache."""

import os
import re
import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
from PIL import Image

from benchmarks.records import save
from benchmarks.timing import command_cost, empty_cache
from c2i import Collection, load_dataset
from c2i.photos.collection import fingerprint
from c2i.runtime.progress import progress

_LABELLED, _TAGGED = (500, 5000), (500, 50_000)
_CLASSIC = "--features", "classic"  # A network's time would hide the growth of all else.
_LITTLE_MEMORY = {"C2I_MEMORY_GB": "1"}


def run() -> None:
    photos = load_dataset("mirflickr")
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        for count in progress(_LABELLED, "Growth"):
            source = _labelled_folder(photos[:count], folder / f"labelled-{count}")
            rows.append(_cold(count, "train", source, *_CLASSIC, "--out", folder / f"{count}.c2i"))
            rows.append(
                _cold(
                    count,
                    "report",
                    source,
                    "-p",
                    "features",
                    "classic",
                    "--out",
                    folder / f"report-{count}",
                )
            )
        with patch.dict(os.environ, _LITTLE_MEMORY):
            row = _cold(count, "train", source, *_CLASSIC, "--out", folder / "spilled.c2i")
        rows.append(row | {"variables": " ".join(map("=".join, _LITTLE_MEMORY.items()))})
        for count in _TAGGED:
            new = _repeated(sorted(source.glob("*.jpg")), count, folder / f"new-{count}")
            model = folder / f"{_LABELLED[0]}.c2i"
            rows.append(_cold(count, "tag", model, new, "--out", folder / f"{count}.csv"))
    save("growth", {"commands": pd.DataFrame(rows).fillna({"variables": ""})}, fingerprint(photos))


def _labelled_folder(photos: Collection, folder: Path) -> Path:
    """As a user would have them, so that the search for duplicates counts too."""
    folder.mkdir()
    names = [Path(shutil.copy(path, folder)).name for path in photos.paths]
    table = pd.DataFrame(photos.labels.astype(int), names, photos.classes)
    table.to_csv(folder / "labels.csv", index_label="path")
    return folder


def _repeated(paths: list[Path], count: int, folder: Path) -> Path:
    """The index knows a copy, so each round of the photos loses another column of pixels."""
    folder.mkdir()
    for number, path in enumerate(islice(cycle(paths), count)):
        with Image.open(path) as photo:
            photo.crop((number // len(paths), 0, *photo.size)).save(folder / f"{number}.jpg")
    return folder


def _cold(count: int, command: str, *arguments: object) -> dict[str, Any]:
    with empty_cache() as cache:
        cost = command_cost("c2i", command, *arguments)
        disk = sum(512 * path.stat().st_blocks for path in Path(cache).rglob("*"))
    said = re.search(r"Expect roughly (.+?) of disk", cost.pop("messages"))
    return {"command": command, "photos": count, **cost, "disk": disk, "estimate": said and said[1]}
