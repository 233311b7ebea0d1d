"""Looking into the index of photos, through SQLite itself."""

import sqlite3
from contextlib import closing

from c2i.runtime.cache import CATALOGUE, cache_folder


def indexed(extractor):
    """The place of each entry of this extractor, however many keys it has."""
    if not (path := cache_folder() / CATALOGUE).exists():
        return set()
    with closing(sqlite3.connect(path)) as catalogue:
        query = "SELECT segment, start FROM entries WHERE kind = ?"
        return set(catalogue.execute(query, [extractor.product().kind]))
