"""The papers' claims on six data sets, by the code of `c2i claims`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from benchmarks import data_sets
from benchmarks.records import SEED, WORK, save
from benchmarks.tagger_study import REGIONS
from c2i import Collection, load_dataset
from c2i.experiments import check_claims
from c2i.features import DenseSIFT

PAPERS, NETWORK = "sift", "dinov2-int8-regions"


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
