"""The keywords that photo managers write: as XMP, IPTC or Windows' tags, or in a sidecar."""

from pathlib import Path

from c2i.labels.builder import Labels, LabelsBuilder
from c2i.photos.decoding import UnreadableImageError
from c2i.photos.listing import Listing
from c2i.photos.names import NameLookup, has_image_suffix
from c2i.runtime.limits import SIDECAR_BYTES, check_size
from c2i.runtime.parallel import parallel_map
from c2i.runtime.text import parse_xml
from c2i.xmp.keywords import photo_keywords, sidecar_keywords
from c2i.xmp.packet import Fields, read_fields
from c2i.xmp.sidecars import owners_of_short, stated_extension


def read_keywords(listing: Listing, files: list[Path]) -> Labels | None:
    """Read the keywords in the photos and their sidecars, or return None if there are none.

    A sidecar's keywords replace those in its file, since programs write it later. Those of a raw
    file serve its JPEG only if that has none of its own.
    """
    builder, images = LabelsBuilder(listing), [*listing.photos, *listing.raws]
    numbers = {path: i for i, path in enumerate(listing.photos)}
    sidecars = _read_sidecars(builder, images, [f for f in files if f.suffix.lower() == ".xmp"])
    overridden, broken = [], []
    for image, own in zip(images, parallel_map(_embedded, images, "Keywords"), strict=True):
        photo = numbers[listing.raws.get(image, image)]
        if builder.tags.get(photo):
            continue
        if isinstance(own, ValueError):
            broken.append(f"{listing.name(image)} ({own})")
            builder.withheld.add(photo)
            own = None
        if (keywords := sidecars.get(image, own)) is not None:
            builder.add(photo, keywords)
            if own and set(own) != set(keywords):
                overridden.append(builder.names[photo])
        elif image in sidecars:
            builder.withheld.add(photo)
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
    builder: LabelsBuilder, images: list[Path], files: list[Path]
) -> dict[Path, list[str] | None]:
    """Return by image the keywords in its sidecar, or None if that is damaged."""
    listing = builder.listing
    lookup = NameLookup(list(map(listing.name, images))) if listing.raws else listing.lookup
    keywords: dict[Path, list[str] | None] = {}
    outranked: dict[Path, Fields] = {}
    kept_apart = {path.parent for path in files}.isdisjoint(image.parent for image in images)
    # digiKam's photo.jpg.xmp comes last, to override photo.xmp.
    for path in sorted(files, key=lambda path: len(path.name)):
        found = lookup.exactly(name := listing.name(path)[: -len(".xmp")])
        if not found and kept_apart:
            found = loose if len(loose := lookup.find(Path(name).name)) == 1 else []
        owners = owners_of_short(namesakes := [images[i] for i in found], "")
        try:
            check_size(path, SIDECAR_BYTES)
            fields = read_fields(parse_xml(content := path.read_bytes()))
        except (ValueError, OSError) as error:
            builder.skipped[path] = str(error)
            keywords |= {image: None for image in owners if image not in keywords}
            continue
        if not has_image_suffix(name):
            owners = owners_of_short(namesakes, stated_extension(content))
        if not owners:
            builder.skipped[path] = "labels without a photo"
            continue
        builder.used_files.add(path)
        own = sidecar_keywords(fields, outranked.get(owners[0], {}))
        outranked |= dict.fromkeys(owners, fields)
        if own is not None:
            keywords.update(dict.fromkeys(owners, own))
    return keywords


def _embedded(photo: Path) -> list[str] | ValueError | None:
    try:
        return photo_keywords(photo)
    except UnreadableImageError:
        return None  # The scan lists it.
    except ValueError as error:
        return error
