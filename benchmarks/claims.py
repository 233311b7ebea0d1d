"""The papers' claims on six data sets, by the code of `c2i claims`."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import data_sets
from benchmarks.records import SEED, WORK, save
from benchmarks.tagger_study import REGIONS
from benchmarks.timing import command_cost, empty_cache
from c2i import Collection, load_dataset
from c2i.experiments import check_claims
from c2i.experiments.exports import label_table
from c2i.features import DenseSIFT
from c2i.photos.collection import fingerprint

PAPERS, NETWORK = "sift", "dinov2-int8-regions"
_TIMED_PHOTOS = 400


class Study(NamedTuple):
    title: str
    photos: Callable[[], Collection]
    protocol: str
    sift: DenseSIFT = DenseSIFT()


STUDIES = {
    "msrc": Study("MSRC", partial(load_dataset, "msrc"), "paper"),
    # The paper's patch every 10 pixels would take 16 times as long to match.
    "voc": Study("VOC", data_sets.voc_2008, "paper", DenseSIFT(step=20, max_side=None)),
    "mirflickr": Study("MIRFlickr", data_sets.mirflickr_tags, "paper"),
    "corel5k": Study("Corel5k", partial(load_dataset, "corel5k"), "quick"),
    "uc-merced": Study("UC Merced", data_sets.uc_merced, "quick"),
    "coffee-leaves": Study("Leaves", data_sets.coffee_leaves, "quick"),
}


def run(name: str) -> None:
    own = STUDIES[name]
    study = check_claims(
        own.photos(),
        {PAPERS: own.sift, NETWORK: REGIONS},
        protocol=own.protocol,
        resume=WORK / f"claims-{name}",
        random_state=SEED,
    )
    tables = {
        "facts": pd.DataFrame([study.data]).drop(columns="fingerprint"),
        "features": pd.DataFrame(study.features).T.reset_index(names="features"),
        "claims": study.claims.drop(columns=["section", "words", "figure"]),
        "untested": study.untested,
        "methods": study.methods,
    }
    save(f"claims-{name}", tables, study.data["fingerprint"])


def run_timed() -> None:
    """Time the command on a folder of photos. Run it on idle Linux."""
    photos = data_sets.voc_2008()
    photos = photos[np.sort(np.random.default_rng(SEED).permutation(len(photos))[:_TIMED_PHOTOS])]
    table = label_table(photos.labels, photos.known, pd.Index(photos.classes))
    table = table.set_axis(pd.Index([path.name for path in photos.paths], name="image"))
    with TemporaryDirectory() as folder, empty_cache():
        (source := Path(folder, "photos")).mkdir()
        for path in photos.paths:
            shutil.copy(path, source)
        table.to_csv(source / "labels.csv", na_rep="?")
        command = "c2i", "claims", source, "--features", "sift,dinov2", "--out", Path(folder, "out")
        rows = [{"run": name, **command_cost(*command)} for name in ("From nothing", "Again")]
        shutil.copytree(Path(folder, "out"), WORK / "claims-speed", dirs_exist_ok=True)
    runs = pd.DataFrame(rows)[["run", "seconds", "megabytes"]]
    save("claims-speed", {"runs": runs}, fingerprint(photos))
