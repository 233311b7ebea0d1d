"""Collections of labelled photos: the named data sets, and a user's own folders."""

from c2i_core.datasets.collection import Collection
from c2i_core.datasets.folder import read_collection
from c2i_core.datasets.named import load_dataset

__all__ = ["Collection", "load_dataset", "read_collection"]
