"""The keywords that Lightroom, digiKam and others write as XMP, in a photo or in a sidecar."""

from pathlib import Path
from xml.etree.ElementTree import Element

from c2i.datasets.decoding import UnreadableImageError
from c2i.datasets.images import embedded_xmp
from c2i.datasets.limits import SIDECAR_BYTES, check_size
from c2i.datasets.listing import Listing
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.text import parse_xml
from c2i.runtime.parallel import parallel_map

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_FLAT = "{http://purl.org/dc/elements/1.1/}subject"
# Each list of nested keywords, and the separator of its levels.
_NESTED = {
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "|",
    "{http://www.digikam.org/ns/1.0/}TagsList": "/",
}


def read_keywords(listing: Listing, files: list[Path]) -> Labels | None:
    """Read the keywords in the photos and their sidecars, or return None if there are none.

    A sidecar's keywords replace those in the photo, since programs write it later.
    """
    builder = LabelsBuilder(listing)
    sidecars, damaged = _read_sidecars(builder, [p for p in files if p.suffix.lower() == ".xmp"])
    overridden, broken = [], []
    for photo, own in enumerate(parallel_map(_embedded, listing.photos, "Keywords")):
        if isinstance(own, ValueError):
            broken.append(f"{builder.names[photo]} ({own})")
            own = None
        keywords = sidecars.get(photo, None if photo in damaged else own)
        if keywords is not None:
            builder.add(photo, keywords)
            if own and set(own) != set(keywords):
                overridden.append(builder.names[photo])
    if not (builder.tags or damaged or broken):
        return None
    builder.remark("The sidecar's keywords were read, and differ from the photo's own", overridden)
    builder.remark("The XMP in these photos cannot be read", broken)
    return builder.build(
        source="the photos' XMP keywords",
        why_unlabelled="No keywords",
        no_tags_remark="An empty list of keywords was read as no tags",
    )


def _read_sidecars(
    builder: LabelsBuilder, files: list[Path]
) -> tuple[dict[int, list[str]], set[int]]:
    """The keywords by photo, and the photos whose sidecar is damaged."""
    photos, keywords, damaged = builder.listing.lookup, {}, set()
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
            own = _keywords(path.read_bytes())
        except (ValueError, OSError) as error:
            builder.skipped[path] = str(error)
            damaged.update(owners)
            continue
        if not owners:
            builder.skipped[path] = "labels without a photo"
            continue
        builder.used_files.add(path)
        if own is not None:
            keywords.update(dict.fromkeys(owners, own))
    return keywords, damaged


def _embedded(photo: Path) -> list[str] | ValueError | None:
    try:
        return _keywords(packet) if (packet := embedded_xmp(photo)) else None
    except UnreadableImageError:
        return None  # The scan lists it.
    except ValueError as error:
        return error


def _keywords(packet: bytes) -> list[str] | None:
    """The flat keywords, and the last level of the nested ones. None if there is no such list."""
    fields = [
        field
        for rdf in parse_xml(packet).iter(f"{_RDF}RDF")
        for field in rdf.findall(f"{_RDF}Description/*")
        if field.tag == _FLAT or field.tag in _NESTED
    ]
    flat = [text for field in fields if field.tag == _FLAT for text in _items(field)]
    leaves = [
        text.rpartition(_NESTED[field.tag])[2]
        for field in fields
        if field.tag in _NESTED
        for text in _items(field)
        if not text.endswith(tuple(f"{_NESTED[field.tag]}{word}" for word in flat))
        and text not in flat  # A keyword such as AC/DC is no hierarchy.
    ]
    return flat + leaves if fields else None


def _items(field: Element) -> list[str]:
    texts = [item.text for item in field.iter(f"{_RDF}li")] or [field.text]
    return [text.strip() for text in texts if text and text.strip()]
