"""Finding the readable images among files, and the copies and oddities among those."""

from dataclasses import dataclass, field
from pathlib import Path

from c2i.photos.decoding import UnreadableImageError
from c2i.photos.identity import Identity, identify
from c2i.photos.listing import Listing
from c2i.runtime.wording import remark, skipped_files


@dataclass
class Scan:
    """The readable photos of a listing, and what decoding them showed."""

    paths: list[Path] = field(default_factory=list)
    identities: list[Identity] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def contents(self) -> list[str]:
        """A digest for each photo, which is equal for images with equal pixels."""
        return [identity.content for identity in self.identities]


def scan_images(listing: Listing) -> Scan:
    """Identify every photo. All other files count as skipped."""
    scan, skipped = Scan(), listing.left_out()
    first_with_content: dict[str, str] = {}
    oddities: dict[str, list[str]] = {}
    for path, identity in zip(listing.photos, identify(listing.photos, "Reading"), strict=True):
        if isinstance(identity, UnreadableImageError):
            skipped[path] = identity.reason
            continue
        name, content, oddity = listing.name(path), identity.content, identity.oddity
        scan.paths.append(path)
        scan.identities.append(identity)
        if (first := first_with_content.setdefault(content, name)) != name:
            oddities.setdefault("Copies, which stay in one group", []).append(f"{first} = {name}")
        if oddity:
            oddities.setdefault(oddity, []).append(name)
    scan.skipped = {listing.name(path): skipped[path] for path in sorted(skipped)}
    scan.problems = [sentence for item in oddities.items() for sentence in remark(*item)]
    pairs = (f"{listing.name(raw)} = {photo.name}" for raw, photo in listing.raws.items())
    scan.problems += remark(
        f"Raw files that are one photo with another ({len(listing.raws)})", pairs
    )
    if not scan.paths:
        causes = " ".join(skipped_files(scan.skipped))
        raise ValueError(f"{listing.root} holds no readable image. {causes}".strip())
    return scan
