"""What the tests of XMP share."""

import numpy as np

from c2i import read_collection
from c2i.xmp.changes import NewTags
from c2i.xmp.writer import TagWriter


def sidecar(photo):
    return photo.with_name(f"{photo.name}.xmp")


def write(photo, machine, answered=(), style="auto", **options):
    writer = TagWriter(style, **options)
    writer.write(photo, NewTags(machine, answered))
    return writer.summary


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def trained_on(photo):
    photos = read_collection(photo.parent)
    if not photos.known[0].any():
        return None
    return sorted(np.compress(photos.labels[0], photos.classes))
