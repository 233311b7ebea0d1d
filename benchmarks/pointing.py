"""Where each tagger's heat maps peak, on the first split of MSRC and of the reduced VOC."""

from functools import partial

import pandas as pd
from sklearn.base import clone

from benchmarks.records import SEED, WORK, finished_part, save
from benchmarks.tagger_study import PATCHES, REGIONS, TAGGERS
from c2i import Collection, Tagger, load_dataset
from c2i.experiments import paper_protocol, pointing_game
from c2i.photos.collection import fingerprint


def run() -> None:
    rows, fingerprints = [], []
    for source in "msrc", "voc2007":
        protocol = paper_protocol(load_dataset(source), 1, SEED)
        train, test = (protocol.photos[part] for part in protocol.splits[0])
        fingerprints.append(data := fingerprint(protocol.photos))
        for method, tagger in TAGGERS.items():
            compute = partial(_played, tagger, train, test)
            row = finished_part(WORK / "pointing", (data, tagger), compute)
            rows.append(row.assign(source=source, method=method))
    save("pointing", {"runs": pd.concat(rows)}, " ".join(fingerprints))


def _played(tagger: Tagger, train: Collection, test: Collection) -> pd.DataFrame:
    fitted = clone(tagger).set_params(calibrate=False, check_duplicates=False).fit(train)
    # Explaining reads the index of the patches, but does not fill it.
    (PATCHES if tagger.features is REGIONS else fitted.features_).transform(test)
    game = pointing_game(fitted, test, tolerance=0)
    return game[["accuracy", "centre"]].mean().to_frame().T
