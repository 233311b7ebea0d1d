"""How well does the tagger rank and tag with only a few training photos per class?"""

from functools import partial

import pandas as pd

from benchmarks.records import SEED, WORK, finished_part, save
from benchmarks.tagger_study import STUDIES, Study, held_out_pairs, measures
from c2i import Collection, compare, load_dataset
from c2i.experiments.splits import draw_subset, paper_protocol
from c2i.photos.collection import fingerprint
from c2i.runtime.progress import progress
from c2i_core.folds import Split

PER_CLASS = (5, 10, 20)
_PARTS = WORK / "few-photos"


def run(name: str) -> None:
    study = STUDIES[name]
    rows, fingerprints = [], []
    for source in "msrc", "voc2007":
        protocol = paper_protocol(load_dataset(source), 5, SEED)
        photos = protocol.photos
        fingerprints.append(fingerprint(photos))
        for count in PER_CLASS:
            splits = [
                (train[draw_subset(photos[train], count, SEED + number)], test)
                for number, (train, test) in enumerate(protocol.splits)
            ]
            runs = pd.concat([_baselines(study, photos, splits), _taggers(study, photos, splits)])
            sizes = [len(splits[number][0]) for number in runs["split"]]
            rows.append(runs.assign(source=source, per_class=count, photos=sizes))
    save(f"{name}-few-photos", {"runs": pd.concat(rows)}, " ".join(fingerprints))


def _baselines(study: Study, photos: Collection, splits: list[Split]) -> pd.DataFrame:
    result = compare(
        study.baselines,
        photos.paths,
        photos.labels,
        cv=splits,
        groups=photos.groups,
        known=photos.known,
        resume=_PARTS,
    )
    return result.runs[["map"]].reset_index()


def _taggers(study: Study, photos: Collection, splits: list[Split]) -> pd.DataFrame:
    rows, data = [], fingerprint(photos)
    for method, tagger in study.taggers.items():
        for number, (train, test) in enumerate(progress(splits, method)):
            compute = partial(held_out_pairs, tagger, photos[train], photos[test])
            pairs = finished_part(_PARTS, (data, train, tagger), compute)
            rows.append({"method": method, "split": number, **measures(pairs)})
    tags = ["precision", "stated_precision", "recall", "stated_recall"]
    return pd.DataFrame(rows)[["method", "split", "map", *tags]]
