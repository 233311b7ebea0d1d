"""The keywords that photo managers write: as XMP, IPTC or Windows' tags, or in a sidecar."""

from pathlib import Path

from c2i.labels.builder import Labels, LabelsBuilder
from c2i.photos.decoding import RAW_SUFFIXES, UnreadableImageError
from c2i.photos.listing import Listing
from c2i.runtime.limits import SIDECAR_BYTES, check_size
from c2i.runtime.parallel import parallel_map
from c2i.runtime.text import parse_xml
from c2i.xmp.keywords import photo_keywords, sidecar_keywords
from c2i.xmp.packet import Fields, read_fields


def read_keywords(listing: Listing, files: list[Path]) -> Labels | None:
    """Read the keywords in the photos and their sidecars, or return None if there are none.

    A sidecar's keywords replace those in the photo, since programs write it later. But the sidecar
    of a raw file serves the JPEG beside it only if that has none of its own.
    """
    builder = LabelsBuilder(listing)
    sidecars = _read_sidecars(builder, [path for path in files if path.suffix.lower() == ".xmp"])
    raws = {path.with_suffix("") for path in listing.others if path.suffix.lower() in RAW_SUFFIXES}
    overridden, broken = [], []
    for photo, own in enumerate(parallel_map(_embedded, listing.photos, "Keywords")):
        if isinstance(own, ValueError):
            broken.append(f"{builder.names[photo]} ({own})")
            builder.withheld.add(photo)
            own = None
        sidecar, keywords = sidecars.get(photo, (None, own))
        if own and sidecar and sidecar.with_suffix("") in raws:
            keywords = own
        if keywords is not None:
            builder.add(photo, keywords)
            if own and set(own) != set(keywords):
                overridden.append(builder.names[photo])
    if not (builder.tags or sidecars or broken):
        return None
    builder.remark("The sidecar's keywords were read, and differ from the photo's own", overridden)
    builder.remark("The keywords in these photos cannot be read", broken)
    return builder.build(
        source="the photos' keywords",
        why_unlabelled="No keywords",
        no_tags_remark="An empty list of keywords was read as no tags",
    )


def _read_sidecars(
    builder: LabelsBuilder, files: list[Path]
) -> dict[int, tuple[Path, list[str] | None]]:
    """Return by photo its sidecar and the keywords there, or None if it is damaged."""
    photos = builder.listing.lookup
    keywords: dict[int, tuple[Path, list[str] | None]] = {}
    outranked: dict[int, Fields] = {}
    kept_apart = {path.parent for path in files}.isdisjoint(
        p.parent for p in builder.listing.photos
    )
    # digiKam's photo.jpg.xmp comes last, to override a photo.xmp that a raw file may share.
    for path in sorted(files, key=lambda path: len(path.name)):
        name = builder.listing.name(path)[: -len(".xmp")]
        owners = photos.exactly(name)
        if not owners and kept_apart:
            owners = loose if len(loose := photos.find(Path(name).name)) == 1 else []
        try:
            check_size(path, SIDECAR_BYTES)
            fields = read_fields(parse_xml(path.read_bytes()))
        except (ValueError, OSError) as error:
            builder.skipped[path] = str(error)
            builder.withheld.update(owners)
            keywords |= {photo: (path, None) for photo in owners if photo not in keywords}
            continue
        if not owners:
            builder.skipped[path] = "labels without a photo"
            continue
        builder.used_files.add(path)
        own = sidecar_keywords(fields, outranked.get(owners[0], {}))
        outranked |= dict.fromkeys(owners, fields)
        if own is not None:
            keywords.update(dict.fromkeys(owners, (path, own)))
    return keywords


def _embedded(photo: Path) -> list[str] | ValueError | None:
    try:
        return photo_keywords(photo)
    except UnreadableImageError:
        return None  # The scan lists it.
    except ValueError as error:
        return error
