"""Where each real data set lies on disk, and fetching, checking and unpacking it."""

import os
import tarfile
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pooch

from c2i.runtime.progress import progress

_MSRC = "http://download.microsoft.com/download/3/3/9/339D8A24-47D7-412F-A1E8-1A415BC48A15"
_VOC = "https://thor.robots.ox.ac.uk/pascal/VOC"
_MIRFLICKR = "https://press.liacs.nl/mirflickr/mirflickr25k.v3b"


@dataclass(frozen=True)
class Archive:
    """A zip or tar file to download, and its checksum."""

    url: str
    md5: str
    subfolder: str = ""  # Where to unpack it, if its files lie in no folder of their own.

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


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


def data_root() -> Path:
    return Path(os.environ.get("C2I_DATA") or "data").expanduser().absolute()


def locate(name: str, *, download: bool) -> Path:
    """Return the set's folder under $C2I_DATA, downloaded first if need be."""
    root, location = data_root(), LOCATIONS[name]
    inner = Path(location.inner).parts
    for folder in root / name, *(root.joinpath(*inner[i:]) for i in range(len(inner))):
        if folder.is_dir():
            return folder
    if not (download and location.archives):
        raise FileNotFoundError(
            f"{name} is not in {root}. Unpack it there as {name}, "
            "or set C2I_DATA to the folder that holds it."
        )
    _install(location.archives, location.inner, root / name)
    return root / name


def _install(archives: Sequence[Archive], inner: str, target: Path) -> None:
    """Make `target` from the archives' folder `inner`. It appears whole or not at all.

    The archives are kept beside `target`, and one that is already there is not fetched.
    """
    files = [_fetch(archive, target) for archive in archives]
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".unpacking-") as name:
        staging = Path(name) / "files"
        for archive, file in zip(archives, files, strict=True):
            _unpack(file, staging / archive.subfolder)
        if not (staging / inner).is_dir():
            raise ValueError(f"{files[0]} holds no folder {inner}; unpack it as {target} yourself")
        try:
            (staging / inner).rename(target)
        except OSError:
            if not target.is_dir():  # Otherwise another process was first.
                raise


def _fetch(archive: Archive, target: Path) -> Path:
    folder, file = target.parent, target.parent / archive.file_name
    advice = f"Remove it to download it anew, or if you trust it, unpack it as {target} yourself."
    if file.exists():
        if pooch.file_hash(file, "md5") != archive.md5:
            raise ValueError(f"the MD5 sum of {file} is not {archive.md5}. {advice}")
        return file
    try:
        with progress(None, f"Downloading {archive.file_name}", 1) as bar:
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**20)
            pooch.retrieve(
                archive.url, f"md5:{archive.md5}", file.name, folder, downloader=downloader
            )
    except (OSError, ValueError) as error:
        cause = f"its MD5 sum is not {archive.md5}" if "MD5" in str(error) else str(error)
        raise OSError(
            f"cannot download {archive.url}: {cause}. Put {archive.file_name} in {folder} and try "
            f"again, or unpack the set as {target}, or set C2I_DATA to the folder that holds it."
        ) from error
    return file


def _unpack(file: Path, folder: Path) -> None:
    """Unpack an archive whose checksum is right."""
    title = f"Unpacking {file.name}"
    if file.suffix == ".zip":
        with zipfile.ZipFile(file) as zipped:
            zipped.extractall(folder, progress(zipped.infolist(), title))  # It drops "..".
        return
    with tarfile.open(file) as tar:
        # Before Python 3.11.4 there is no filter, and the checksum alone vouches for the archive.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        try:
            tar.extractall(folder, progress(tar.getmembers(), title))
        except tarfile.TarError as error:
            raise ValueError(f"cannot unpack {file}: {error}") from error
