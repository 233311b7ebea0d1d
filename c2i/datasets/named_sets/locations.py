"""Where each real data set lies on disk, and where it is published."""

import os
from dataclasses import dataclass
from pathlib import Path

from c2i.datasets.named_sets.download import Archive, install

_MSRC = "http://download.microsoft.com/download/3/3/9/339D8A24-47D7-412F-A1E8-1A415BC48A15"
_VOC = "https://thor.robots.ox.ac.uk/pascal/VOC"
_MIRFLICKR = "https://press.liacs.nl/mirflickr/mirflickr25k.v3b"


@dataclass(frozen=True)
class Location:
    """A data set's archives, and its folder within them."""

    inner: str = ""  # The set's folder inside its archives, which is looked for on disk too.
    archives: tuple[Archive, ...] = ()


LOCATIONS = {
    "msrc": Location(
        "MSRC_ObjCategImageDatabase_v2",
        (
            Archive(
                f"{_MSRC}/msrc_objcategimagedatabase_v2.zip", "8fcd292c7f1e69f91a2ef513746bd52c"
            ),
        ),
    ),
    "voc2007": Location(
        "VOCdevkit/VOC2007",
        (
            Archive(
                f"{_VOC}/voc2007/VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"
            ),
            Archive(f"{_VOC}/voc2007/VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
        ),
    ),
    "voc2011": Location(
        "TrainVal/VOCdevkit/VOC2011",
        (
            Archive(
                f"{_VOC}/voc2011/VOCtrainval_25-May-2011.tar", "6c3384ef61512963050cb5d687e5bf1e"
            ),
        ),
    ),
    "mirflickr": Location(
        archives=(
            Archive(f"{_MIRFLICKR}/mirflickr25k.zip", "a23d0a8564ee84cda5622a6c2f947785"),
            Archive(
                f"{_MIRFLICKR}/mirflickr25k_annotations_v080.zip",
                "aa0138c79892b1b670184d142380948f",
                "annotations",
            ),
        )
    ),
    "corel5k": Location(),  # The images are not public.
}


def locate(name: str, *, download: bool) -> Path:
    """The set's folder under $C2I_DATA, downloaded first if need be."""
    root = Path(os.environ.get("C2I_DATA") or "data").expanduser().absolute()
    location = LOCATIONS[name]
    inner = Path(location.inner).parts
    for folder in root / name, *(root.joinpath(*inner[i:]) for i in range(len(inner))):
        if folder.is_dir():
            return folder
    if not (download and location.archives):
        raise FileNotFoundError(
            f"{name} is not in {root}. Unpack it there as {name}, "
            "or set C2I_DATA to the folder that holds it."
        )
    install(location.archives, location.inner, root / name)
    return root / name
