"""MSRC v2, as the official archive has it (BMP) or re-encoded (JPEG images, PNG masks)."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from c2i.photos.collection import Collection, Regions
from c2i.photos.decoding import load_image
from c2i.photos.listing import list_files
from c2i.photos.scan import scan_images
from c2i.runtime.parallel import parallel_map
from c2i.runtime.text import read_text

# Horse and mountain are left out, as in the paper: they have too few images.
PALETTE = {
    "building": (128, 0, 0),
    "grass": (0, 128, 0),
    "tree": (128, 128, 0),
    "cow": (0, 0, 128),
    "sheep": (0, 128, 128),
    "sky": (128, 128, 128),
    "aeroplane": (192, 0, 0),
    "water": (64, 128, 0),
    "face": (192, 128, 0),
    "car": (64, 0, 128),
    "bicycle": (192, 0, 128),
    "flower": (64, 128, 128),
    "sign": (192, 128, 128),
    "bird": (0, 64, 0),
    "book": (128, 64, 0),
    "chair": (0, 192, 0),
    "road": (128, 64, 128),
    "cat": (0, 192, 128),
    "dog": (128, 192, 128),
    "body": (64, 64, 0),
    "boat": (192, 64, 0),
}
_PACK = np.array([1 << 16, 1 << 8, 1], np.int32)


def is_msrc(folder: Path) -> bool:
    """Whether a folder has MSRC's layout."""
    return (folder / "Images").is_dir() and any((folder / "GroundTruth").glob("*_GT.*"))


def read_msrc(folder: Path) -> Collection:
    """Read MSRC. A class is present in an image when its mask has any pixel of it."""
    scan = scan_images(replace(list_files(folder / "Images"), root=folder))
    read_regions = partial(_read_regions, folder / "GroundTruth")
    present = parallel_map(lambda path: set(read_regions(path)), scan.paths, "Masks")
    return Collection(
        scan.paths,
        PALETTE,
        [[name in names for name in PALETTE] for names in present],
        groups=scan.contents,
        split=_read_split(folder / "splits", scan.paths),
        regions=read_regions,
        name="MSRC",
        skipped=scan.skipped,
        problems=scan.problems,
    )


def _read_regions(masks: Path, image: Path) -> Regions:
    for suffix in ".png", ".bmp":
        if (path := masks / f"{image.stem}_GT{suffix}").exists():
            colours = load_image(path) @ _PACK
            regions = {name: colours == colour @ _PACK for name, colour in PALETTE.items()}
            return {name: mask for name, mask in regions.items() if mask.any()}
    raise FileNotFoundError(f"{image.name} has no mask: {masks} lacks {image.stem}_GT.bmp or .png")


def _read_split(folder: Path, images: list[Path]) -> list[str] | None:
    """Shotton's split, which is a separate download."""
    lists = {part: folder / f"{part.title()}.txt" for part in ("train", "validation", "test")}
    if not all(path.exists() for path in lists.values()):
        return None
    parts = {
        Path(name).stem: part for part, path in lists.items() for name in read_text(path).split()
    }
    return [parts.get(image.stem, "") for image in images]
