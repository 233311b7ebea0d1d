"""What keeps a tag's model and its check the same while photos come and go.

Both depend on a sample of the library. So they are kept in a hidden folder beside the table of
answers, under a digest of the answers that they came from. All of it can be made anew.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from c2i.models.kept_patches import Projection
from c2i.models.projected_bags import Space
from c2i.runtime.cache import Arrays, read_entry
from c2i.runtime.files import replacing
from c2i_core.arrays import digest

_FORMAT = 1


class Settled:
    """Named arrays by key. They stay in memory if the folder cannot be written.

    Args:
        table: the file of answers.
        features: a digest of the features, or None if they have none. Then nothing is written.
        seed: the review's.
    """

    def __init__(self, table: Path, features: str | None, seed: int) -> None:
        real = table.resolve()
        self._folder = real.with_name(f".{real.name}.c2i-models")
        self._table, self._features, self._seed = table, features, seed
        self._held: dict[str, Arrays] = {}

    def get(self, key: str) -> Arrays | None:
        if key not in self._held and self._features and (found := read_entry(self._path(key))):
            self._held[key] = found
        return self._held.get(key)

    def put(self, key: str, **arrays: Any) -> None:
        self._held[key] = {name: np.asarray(values) for name, values in arrays.items()}
        if self._features and self._table.exists():
            with suppress(OSError):
                if not self._folder.exists():  # Whoever may write beside it may write in it.
                    self._folder.mkdir()
                    self._folder.chmod(self._folder.parent.stat().st_mode & 0o7777)
                with replacing(self._path(key)) as partial, partial.open("wb") as file:
                    np.savez(file, **arrays)

    def space(self) -> tuple[Space, int] | None:
        """Return the space of the settled models, and from how many photos it was made."""
        if not (own := self.get("space")):
            return None
        projection = Projection(own["origin"], own["axes"], unit_length=True)
        return Space(projection, own["mean"], own["covariance"]), int(own["photos"])

    def keep_space(self, space: Space, photos: int) -> None:
        axes = {"origin": space.projection.origin, "axes": space.projection.axes}
        self.put("space", **axes, mean=space.mean, covariance=space.covariance, photos=photos)

    def pools(self, check: str) -> list[list[str]]:
        """Return each list of contents that a check was drawn from, the newest first."""
        return [own.astype(str).tolist() for own in reversed((self.get(check) or {}).values())]

    def keep_pool(self, check: str, contents: Sequence[str]) -> None:
        if (pool := list(contents)) not in (pools := self.pools(check)):
            arrays = [np.array(own, bytes) for own in [*reversed(pools), pool]]
            self.put(check, **{f"pool {i}": own for i, own in enumerate(arrays)})

    def _path(self, key: str) -> Path:
        return self._folder / f"{digest(_FORMAT, self._features, self._seed, key)}.npz"
