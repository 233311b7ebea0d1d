"""The default tagger beside a bag of words on the same descriptors, from the files to scores."""

from collections.abc import Iterator

import numpy as np

from benchmarks.peers.row import Row
from benchmarks.records import SEED
from benchmarks.timing import agreement, empty_cache, race
from c2i import Collection, Tagger
from c2i.experiments.splits import quarter_split
from c2i.features import Classic
from c2i.models import BagOfWords
from c2i.runtime.context import uncached
from c2i_core.scoring import mean_average_precision


def rows(photos: Collection) -> Iterator[Row]:
    train, test = (photos[part] for part in quarter_split(photos, SEED))
    features = Classic()
    tagger = Tagger(features=features, check_duplicates=False, random_state=SEED).fit(train)
    words = BagOfWords(random_state=SEED)
    words.fit(features.transform(train), train.labels, groups=train.groups)

    def by_words() -> np.ndarray:
        with uncached():  # Like the tagger, it fills no cache.
            return words.decision_function(features.transform(test))

    with empty_cache():
        ours, theirs = race(
            {"ours": lambda: tagger.probabilities(test), "words": by_words}
        ).values()
    a, b = (mean_average_precision(test.labels, found.answer) for found in (ours, theirs))
    answers = agreement(a > b - 0.02, f"MAP {a:.3f} and {b:.3f}")
    work = f"Tagging {len(test)} photos, {len(test) / ours.seconds:.0f} a second"
    yield Row(work, ours.seconds, "Bag of words", theirs.seconds, answers)
