"""How long the review's widget takes for a page, and how much memory, as the library grows."""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.official_voc import official_photos
from benchmarks.records import save
from benchmarks.review_curve import first_examples, shuffled_trainval, truth, unlabelled_folder
from benchmarks.timing import command_cost
from c2i import Review
from c2i.photos.collection import fingerprint
from c2i.widgets import review_panel

_SIZES, _TAGS, _PAGES = (500, 5000), ("bicycle", "chair", "dog", "person"), 10


def run() -> None:
    rows = []
    for size in _SIZES:
        folder = unlabelled_folder(shuffled_trainval()[:size])
        with TemporaryDirectory() as place:
            Review(folder, answers=f"{place}/a.csv").describe()  # Fills the cache.
        cost = command_cost("benchmarks.review_speed", folder, size)
        times = json.loads(cost["messages"].splitlines()[-1])
        rows.append({"photos": size, **times, "megabytes": cost["megabytes"]})
    save("official-voc-review-speed", {"pages": pd.DataFrame(rows)}, fingerprint(official_photos()))


def _timed_pages(folder: Path, size: int) -> dict[str, float]:
    """Time the widget's own requests, from a click to the page that the browser is sent."""
    photos = shuffled_trainval()[:size]
    answers = pd.DataFrame(truth(photos), [path.name for path in photos.paths], photos.classes)

    def timed(action: str, **arguments: object) -> float:
        started = time.perf_counter()
        reply = panel.serve({"id": 0, "action": action, "arguments": arguments})
        if reply["isError"]:
            raise ValueError(reply["text"])
        return time.perf_counter() - started

    with TemporaryDirectory() as place:
        started = time.perf_counter()
        panel = review_panel(Review(folder, answers=f"{place}/a.csv", wait=False))
        usable = time.perf_counter() - started
        while panel.state["waiting"]:
            timed("describe")
        whole, pages, clicks = time.perf_counter() - started, [], []
        for tag in _TAGS:
            timed("choose_tag", name=tag)
            first = answers.index[first_examples(photos, photos.classes.index(tag), 0)]
            timed("answer", answers=dict.fromkeys(first, True))
            pages.append(timed("show", view="questions"))
            for _ in range(_PAGES - 1):
                for name in [card["name"] for card in panel.page["cards"]]:
                    clicks.append(timed("answer", answers={name: answers.loc[name, tag]}))
                pages.append(timed("turn", pages=1))
    figures = {"page": np.median(pages), "slowest_page": max(pages), "answer": np.median(clicks)}
    return {"usable": usable, "whole": whole, "pages": len(pages), **figures}


if __name__ == "__main__":
    print(json.dumps(_timed_pages(Path(sys.argv[1]), int(sys.argv[2]))))
