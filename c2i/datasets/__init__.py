"""Labelled data: the named sets, a user's own folders, and files of vectors or bags."""

from c2i.datasets.bags import StoredBags, read_bags
from c2i.datasets.folder import read_collection
from c2i.datasets.named import load_dataset, open_source
from c2i.datasets.vectors import Vectors, read_vectors
from c2i.photos.collection import Collection, commonest_classes, labelled, without_test_part

__all__ = [
    "Collection",
    "StoredBags",
    "Vectors",
    "commonest_classes",
    "labelled",
    "load_dataset",
    "open_source",
    "read_bags",
    "read_collection",
    "read_vectors",
    "without_test_part",
]
