"""Finding the readable images among files, and the copies and oddities among those."""

from dataclasses import dataclass, field
from pathlib import Path

from c2i.photos.decoding import UnreadableImageError
from c2i.photos.identity import Look, look_at
from c2i.photos.listing import NOT_AN_IMAGE, Listing
from c2i.runtime.wording import remark


@dataclass
class Scan:
    """The readable photos of a listing, and what decoding them showed."""

    paths: list[Path] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def contents(self) -> list[str]:
        """A digest for each photo, which is equal for images with equal pixels."""
        return [look.content for look in self.looks]


def scan_images(listing: Listing) -> Scan:
    """Look at every photo. All other files count as skipped."""
    scan, skipped = Scan(), listing.left_out()
    first_with_content: dict[str, str] = {}
    oddities: dict[str, list[str]] = {}
    for path, look in zip(listing.photos, look_at(listing.photos, "Reading"), strict=True):
        if isinstance(look, UnreadableImageError):
            skipped[path] = look.reason
            continue
        name, content, oddity = listing.name(path), look.content, look.oddity
        scan.paths.append(path)
        scan.looks.append(look)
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
