"""Labelled data: the named sets, a user's own folders, and files of feature vectors."""

from c2i_core.datasets.collection import Collection
from c2i_core.datasets.folder import read_collection
from c2i_core.datasets.named import load_dataset
from c2i_core.datasets.vectors import Vectors, read_vectors

__all__ = ["Collection", "Vectors", "load_dataset", "read_collection", "read_vectors"]
