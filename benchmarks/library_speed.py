"""What the index of photos saves: fitting beside the release before it, and tagging again."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from PIL import Image, ImageOps

from benchmarks.official_voc import official_photos
from benchmarks.records import ROOT, SEED, WORK, save
from benchmarks.timing import command_cost
from c2i import Tagger, load_dataset
from c2i.photos.collection import fingerprint

RELEASE = "f41ae3a"
_PARTS = WORK / "library-speed"
_ADDED_SHARE = 0.01


def run_fitting() -> None:
    """Each version fits twice, and the second fit finds all its features in the cache."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(released := _PARTS / RELEASE, filter="data")
    rows = []
    for version, folder in (RELEASE, released), ("now", ROOT):
        command = [sys.executable, str(ROOT / "benchmarks" / "official_fit.py"), "exemplars"]
        variables = os.environ | {"PYTHONPATH": str(folder)}
        for _ in range(2):
            done = subprocess.run(command, env=variables, capture_output=True, check=True)
        rows.append({"version": version, "seconds": float(done.stdout.split()[-1])})
    save("official-voc-fit-speed", {"fits": pd.DataFrame(rows)}, fingerprint(official_photos()))


def run_tagging() -> None:
    """Tag MIRFlickr with an empty index, and then with some more photos, and with a new model."""
    photos, scenes = load_dataset("mirflickr"), load_dataset("scenes", n_images=60)
    shutil.rmtree(place := _PARTS / "tagging", ignore_errors=True)
    (folder := place / "photos").mkdir(parents=True)
    for path in photos.paths:
        shutil.copy(path, folder)
    for seed in SEED, SEED + 1:
        tagger = Tagger(features="dinov2-int8-regions", random_state=seed)
        tagger.fit(scenes).save(place / f"{seed}.c2i")

    def tagged(run: str, seed: int) -> dict[str, object]:
        cost = _tag(place / f"{seed}.c2i", folder, place)
        return {"run": run, "photos": len(list(folder.iterdir())), **cost}

    rows = [tagged("The first run", SEED)]
    for path in photos.paths[: round(_ADDED_SHARE * len(photos))]:
        with Image.open(path) as photo:
            ImageOps.mirror(photo).save(folder / f"new-{path.name}")
    rows += [tagged("After adding 1%", SEED), tagged("With another model", SEED + 1)]
    save("tagging-again", {"runs": pd.DataFrame(rows)}, fingerprint(photos))


def _tag(model: Path, folder: Path, place: Path) -> dict[str, float]:
    with patch.dict(os.environ, C2I_CACHE=str(place / "cache")):
        cost = command_cost("c2i", "tag", model, folder, "--out", place / "predicted.csv")
    return {"seconds": cost["seconds"], "megabytes": cost["megabytes"]}
