"""The random check of a tag: drawing its photos, and what their answers show."""

from c2i.review.history import History, Precision
from c2i.review.learning import TagModel
from c2i.review.settled import Settled
from c2i_core.arrays import digest


class Checks:
    """A check stays true of the photos that it was drawn from, whichever come later."""

    def __init__(self, settled: Settled, seed: int) -> None:
        self._settled, self._seed = settled, seed
        self._ranked: tuple[object, dict[str, str]] = None, {}

    def draw(self, history: History, model: TagModel, count: int) -> tuple[list[str], int]:
        """Return the next unanswered photos of the sample, and how far into it they reach."""
        tagged = self._tagged(history, model)
        order = list(tagged.values())
        if not (names := [name for name in order if name not in history.answers][:count]):
            return [], 0
        self._settled.keep_pool(_key(history, model), list(tagged))
        return names, order.index(names[-1]) + 1

    def precision(self, history: History, model: TagModel) -> Precision | None:
        """Return what the answers show of today's tagged photos, or else of an earlier day's."""
        tagged = self._tagged(history, model)
        now = list(tagged.values())
        key, today = _key(history, model), history.precision(now, now)
        pools = [list(map(tagged.get, pool)) for pool in self._settled.pools(key)]
        if today and not pools:  # The check is older than the hidden folder.
            self._settled.keep_pool(key, list(tagged))
        # A new photo among today's may leave only the first pages whole, which would drop answers.
        outcomes = filter(None, [today, *(history.precision(pool, now) for pool in pools)])
        return max(outcomes, key=lambda own: own.checked, default=None)

    def _tagged(self, history: History, model: TagModel) -> dict[str, str]:
        """Return by content the names of the photos to sample from, in their random order."""
        if self._ranked[0] != (inputs := (model.ready, _key(history, model))):
            pairs = zip(model.ready.photos, model.probabilities >= history.threshold, strict=True)
            # A copy is no second draw.
            names = {own.identity.content: own.name for own, has in reversed(list(pairs)) if has}
            order = sorted(names, key=lambda content: digest(self._seed, content))
            self._ranked = inputs, {content: names[content] for content in order}
        earlier = history.answers.keys() - history.checks.keys()
        return {content: name for content, name in self._ranked[1].items() if name not in earlier}


def _key(history: History, model: TagModel) -> str:
    return digest("check", model.key, history.threshold)
