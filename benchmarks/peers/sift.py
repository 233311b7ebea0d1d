"""Dense SIFT beside OpenCV's SIFT at the same places, both from decoded pixels."""

from collections.abc import Iterator

import cv2
import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.peers.row import Row
from benchmarks.timing import agreement, race
from c2i import Collection
from c2i.features import DenseSIFT
from c2i.features.regions import box_centres
from c2i.features.sift import ORIENTATIONS
from c2i.photos.decoding import load_image
from c2i_core.threads import thread_map, workers

_SIZE_PER_BIN = 2 / 3  # OpenCV's bins are 1.5 keypoint sizes wide.
_NO_BLUR = 0.5  # It takes an image to have this σ already, and blurs by the rest.


def rows(photos: Collection) -> Iterator[Row]:
    sift, images = DenseSIFT(), [load_image(path) for path in photos.paths[::3]]
    size = sift.bin_size * _SIZE_PER_BIN
    places = [box_centres(sift.describe(pixels)[1]).tolist() for pixels in images]
    keypoints = [[cv2.KeyPoint(x, y, size, 0) for x, y in centres] for centres in places]

    def opencv(i: int) -> np.ndarray:
        grey = cv2.cvtColor(images[i], cv2.COLOR_RGB2GRAY)
        return cv2.SIFT.create(nOctaveLayers=1, sigma=_NO_BLUR).compute(grey, keypoints[i])[1]

    def with_threads(own: bool) -> list[np.ndarray]:
        cv2.setNumThreads(workers() if own else 1)
        every = range(len(images))
        return list(map(opencv, every)) if own else thread_map(opencv, every)

    timed = race(
        {
            "ours": lambda: thread_map(lambda pixels: sift.describe(pixels)[0], images),
            "its threads": lambda: with_threads(True),
            "our threads": lambda: with_threads(False),
        }
    )
    ours = timed.pop("ours")
    theirs = min(timed.values(), key=lambda result: result.seconds)
    # OpenCV counts its orientations the other way round.
    turned = np.vstack(theirs.answer).reshape(-1, ORIENTATIONS)[:, -np.arange(ORIENTATIONS)]
    a, b = normalize(np.vstack(ours.answer)), normalize(turned.reshape(-1, 128))
    cosine = np.median((a * b).sum(axis=1))
    answers = agreement(cosine > 0.95, f"median cosine {cosine:.3f}")
    work = f"Dense SIFT, {len(images)} images"
    yield Row(work, ours.seconds, "OpenCV", theirs.seconds, answers)
