"""Finding the readable images among files, and the copies and oddities among those."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from c2i.datasets.decoding import UnreadableImageError
from c2i.datasets.images import load_image
from c2i.datasets.listing import NOT_AN_IMAGE, Listing
from c2i.datasets.near_duplicates import SCAN_SIDE, signature
from c2i.datasets.wording import remark
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import digest

_DARK = 17
_PATCH_SIDE = 24  # Of the default features.


@dataclass
class Scan:
    """The readable photos of a listing, and what decoding them showed."""

    paths: list[Path] = field(default_factory=list)
    contents: list[str] = field(default_factory=list)  # Equal for images with equal pixels.
    signatures: list[np.ndarray] = field(default_factory=list)  # Alike for near-duplicates.
    skipped: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def scan_images(listing: Listing) -> Scan:
    """Decode every photo. All other files count as skipped."""
    scan, skipped = Scan(), listing.left_out()
    first_with_content: dict[str, str] = {}
    oddities: dict[str, list[str]] = {}
    results = parallel_map(
        _look, paths_for_workers(listing.photos), "Reading", per_task=PHOTOS_PER_TASK, cluster=True
    )
    for path, result in zip(listing.photos, results, strict=True):
        if isinstance(result, str):
            skipped[path] = result
            continue
        name, (content, own_signature, oddity) = listing.name(path), result
        scan.paths.append(path)
        scan.signatures.append(own_signature)
        scan.contents.append(content)
        if (first := first_with_content.setdefault(content, name)) != name:
            oddities.setdefault("Copies, which stay in one group", []).append(f"{first} = {name}")
        if oddity:
            oddities.setdefault(oddity, []).append(name)
    scan.skipped = {listing.name(path): skipped[path] for path in sorted(skipped)}
    scan.problems = [sentence for item in oddities.items() for sentence in remark(*item)]
    if not scan.paths:
        reasons = sorted(scan.skipped.items(), key=lambda item: item[1] == NOT_AN_IMAGE)
        examples = "".join(f"; {name}: {why}" for name, why in reasons[:3])
        raise ValueError(f"{listing.root} holds no readable image{examples}")
    return scan


def _look(path: Path) -> tuple[str, np.ndarray, str] | str:
    """The content's digest, the signature and any oddity; or else why it cannot be read."""
    try:
        pixels = load_image(path, max_side=SCAN_SIDE)
    except UnreadableImageError as error:
        return error.reason
    oddity = ""
    if (pixels == pixels[0, 0]).all():
        oddity = "Blank, so with nothing to learn from"
    elif min(pixels.shape[:2]) < _PATCH_SIDE:
        oddity = f"Thinner than a patch when at most {SCAN_SIDE} pixels long, so of little use"
    elif pixels.max() < _DARK:
        oddity = "Nearly black, as happens to 10 or 12 bits in a 16-bit file"
    return digest(pixels), signature(pixels), oddity
