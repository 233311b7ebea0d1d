"""Each tag's model, refitted only when its answers or the library have changed."""

import numpy as np

from c2i.features.base import box_centres
from c2i.features.network import NetworkExtractor
from c2i.labels.answers.table import Entry
from c2i.review.examples import Examples
from c2i.review.journal import History
from c2i.review.learning import TagModel, learn_tag
from c2i.review.library import Library
from c2i_core.threads import single_threaded_blas


class Models:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._fitted: dict[str, tuple[object, TagModel | None]] = {}

    @single_threaded_blas
    def of(self, tag: str, history: History) -> TagModel | None:
        """Return the model that this history gives, or None if it gives none yet."""
        self._library.describe([*history.answers, *(strike.image for strike in history.strikes)])
        index = self._library.index
        lessons = {index.rows[n]: e for n, e in history.lessons.items() if n in index.rows}
        strikes = [strike for strike in history.strikes if strike.image in index.rows]
        inputs = index, {row: (e.answer, e.point) for row, e in lessons.items()}, strikes
        if self._fitted.get(tag.casefold(), [None])[0] != inputs:
            examples = Examples.of(
                index,
                {row: bool(entry.answer) for row, entry in lessons.items()},
                {row: self.patch_at(e) for row, e in lessons.items() if e.answer and e.point},
                [(index.rows[strike.image], self.patch_at(strike)) for strike in strikes],
            )
            with_probe = isinstance(self._library.features, NetworkExtractor)
            self._fitted[tag.casefold()] = inputs, learn_tag(index, examples, with_probe=with_probe)
        return self._fitted[tag.casefold()][1]

    def patch_at(self, entry: Entry) -> int:
        """Return the place of the patch whose centre is nearest to an entry's point."""
        centres = box_centres(self._library.patches(entry.image).boxes)
        return int(np.linalg.norm(centres - entry.point, axis=1).argmin())
