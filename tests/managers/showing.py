"""The two parts of what a manager `shows`."""

from pathlib import Path

import pandas as pd


def machine_tags(manager):
    return {
        name: {tag[4:] for tag in photo["tags"] if tag.startswith("c2i|")}
        for name, photo in manager.shows().items()
    }


def owners_part(manager):
    return {
        name: photo | {"tags": {tag for tag in photo["tags"] if tag.partition("|")[0] != "c2i"}}
        for name, photo in manager.shows().items()
    }


def predicted(table):
    rows = pd.read_csv(table).dropna(subset="tags")
    return {Path(row.path).name: set(row.tags.split("; ")) for row in rows.itertuples()}
