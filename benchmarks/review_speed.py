"""How long the review's widget takes for a page, and how much memory, as the library grows.

A library repeats VOC's trainval. The index is filled with varied copies of the photos' real
regions, each under an identity of its own, since the network would take hours.
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.official_voc import official_photos
from benchmarks.records import SEED, save
from benchmarks.review_curve import shuffled_trainval, truth
from benchmarks.tagger_study import REGIONS
from benchmarks.timing import command_cost, empty_cache
from c2i import Collection, Review
from c2i.photos.collection import fingerprint
from c2i.photos.identity import IDENTITY
from c2i.photos.index import look_up, stamp
from c2i.runtime.cache import Arrays
from c2i.runtime.progress import progress
from c2i.runtime.store import Store
from c2i.widgets import review_panel

_SIZES, _TAGS, _PAGES = (10_000, 100_000), ["bicycle", "chair", "dog", "person"], 5
_MANY_ANSWERS = 10_000
_NOISE = 8  # Of the 127 levels that a region's numbers have.


def run() -> None:
    photos, rows = shuffled_trainval(), []
    entries = list(look_up(photos.paths, [IDENTITY, REGIONS.product()], "Regions"))
    for size in _SIZES:
        with empty_cache() as cache:
            fill_library(folder := Path(cache, "photos"), size, photos, entries)
            cost = command_cost("benchmarks.review_speed", folder)
        times = json.loads(cost["messages"].splitlines()[-1])
        memory = {name: cost[name] for name in ("megabytes", "private")}
        rows.append({"photos": size, **times, **memory})
    save("official-voc-review-speed", {"pages": pd.DataFrame(rows)}, fingerprint(official_photos()))


def fill_library(folder: Path, size: int, photos: Collection, entries: list) -> None:
    """Make a folder of links to the photos, index it, and write the true answers beside it."""
    rng, kinds, names = np.random.default_rng(SEED), (IDENTITY.kind, REGIONS.product().kind), []
    rows = np.arange(size) % len(photos)
    with Store() as store:
        for number, row in enumerate(progress(rows.tolist(), "Filling the index")):
            names.append(f"{number // 1000}/{number}.jpg")
            (link := folder / names[-1]).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(photos.paths[row])
            for kind, entry in zip(kinds, _varied(rng, *entries[row]), strict=True):
                store.add(str(kind), [stamp(link)], entry)
    answers = pd.DataFrame(truth(photos)[rows], names, photos.classes)[_TAGS]
    answers.to_csv(folder.with_suffix(".csv"))


def _varied(rng: np.random.Generator, identity: Arrays, regions: Arrays) -> tuple[Arrays, Arrays]:
    own = {name: rng.permutation(identity[name]) for name in ("content", "signature")}
    noise = rng.integers(-_NOISE, _NOISE + 1, regions["descriptors"].shape, np.int16)
    descriptors = (regions["descriptors"] + noise).clip(-127, 127).astype(np.int8)
    return identity | own, regions | {"descriptors": descriptors}


def _timed_pages(folder: Path) -> dict[str, float]:
    """Time the widget's own requests, from a click to the page that the browser is sent."""
    answers = pd.read_csv(folder.with_suffix(".csv"), index_col=0)

    def timed(action: str, **arguments: object) -> float:
        started = time.perf_counter()
        reply = panel.serve({"id": 0, "action": action, "arguments": arguments})
        if reply["isError"]:
            raise ValueError(reply["text"])
        return time.perf_counter() - started

    with TemporaryDirectory() as place:
        started = time.perf_counter()
        panel = review_panel(review := Review(folder, answers=f"{place}/a.csv", wait=False))
        usable = time.perf_counter() - started
        if panel.state["waiting"]:
            raise ValueError("some photos are not in the index")
        review.ask(_TAGS[0])  # This projects the whole library.
        whole, pages, clicks = time.perf_counter() - started, [], []
        for tag in _TAGS:
            timed("choose_tag", name=tag)
            first = answers.index[answers[tag]][:3]
            timed("answer", answers=dict.fromkeys(first, True))
            pages.append(timed("show", view="questions"))
            for _ in range(_PAGES - 1):
                for name in [card["name"] for card in panel.page["cards"]]:
                    clicks.append(timed("answer", answers={name: answers.loc[name, tag]}))
                pages.append(timed("turn", pages=1))
        review.answer(tag, answers[tag][:_MANY_ANSWERS].to_dict())
        timed("show", view="browse")
        names = [card["name"] for card in panel.page["cards"]]
        late = [timed("answer", answers={name: answers.loc[name, tag]}) for name in names]
    figures = {"page": np.median(pages), "slowest_page": max(pages), "answer": np.median(clicks)}
    return {
        "usable": usable,
        "whole": whole,
        "late_answer": np.median(late),
        "pages": len(pages),
        **figures,
    }


if __name__ == "__main__":
    print(json.dumps(_timed_pages(Path(sys.argv[1]))))
