"""The lists in an XMP packet that hold keywords, and those in which c2i notes what it wrote."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
C2I_NAMESPACE = "urn:c2i:xmp:1/"  # The number is the format's version.
DARKTABLE_NAMESPACE = "http://darktable.sf.net/"


class Field(NamedTuple):
    """A property of XMP whose value is a list of texts, or without a `container` one text."""

    prefix: str  # It is also exiftool's name for the group.
    namespace: str
    name: str
    container: str = "Bag"

    @property
    def tag(self) -> str:
        return f"{{{self.namespace}}}{self.name}"


Fields = dict[Field, list[str]]  # A list that a packet lacks has no entry.

FLAT = Field("dc", "http://purl.org/dc/elements/1.1/", "subject")
LIGHTROOM = Field("lr", "http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject")
DIGIKAM = Field("digiKam", "http://www.digikam.org/ns/1.0/", "TagsList", "Seq")
SEPARATORS = {LIGHTROOM: "|", DIGIKAM: "/"}  # Of the levels of nested keywords.
KEYWORD_LISTS = FLAT, *SEPARATORS

# The lists into which managers copy keywords for other programs, each with its separator.
ACDSEE_TREE = Field("acdsee", "http://ns.acdsee.com/iptc/1.0/", "categories", "")
MIRRORS = {
    Field("microsoft", namespace, name): "/"
    for namespace in ("http://ns.microsoft.com/photo/1.0/", "http://ns.microsoft.com/photo/1.0")
    for name in ("LastKeywordXMP", "LastKeywordIPTC")
} | {
    Field("mediapro", "http://ns.iview-multimedia.com/mediapro/1.0/", "CatalogSets"): "|",
    Field("expressionmedia", "http://ns.microsoft.com/expressionmedia/1.0/", "CatalogSets"): "|",
    Field("acdsee", ACDSEE_TREE.namespace, "keywords"): "|",
}

DARKTABLE_VERSION, DARKTABLE_IMPORT = (
    Field("darktable", DARKTABLE_NAMESPACE, name, "")
    for name in ("xmp_version", "import_timestamp")
)

MACHINE, ANSWERED, REMOVED, CREATED, WRITTEN, SEED, UNREAD = NOTES = tuple(
    Field("c2i", C2I_NAMESPACE, name)
    for name in (
        *("MachineTags", "AnsweredTags", "RemovedTags", "CreatedLists"),
        *("Written", "Seed", "UnreadChanges"),
    )
)
_BY_TAG = {
    field.tag: field
    for field in (
        *KEYWORD_LISTS,
        *NOTES,
        *MIRRORS,
        ACDSEE_TREE,
        DARKTABLE_VERSION,
        DARKTABLE_IMPORT,
    )
}


def descriptions(root: Element) -> list[Element]:
    """Return the elements that hold a packet's properties."""
    return [own for rdf in root.iter(f"{RDF}RDF") for own in rdf.findall(f"{RDF}Description")]


def read_fields(root: Element) -> Fields:
    """Return the lists of a parsed packet."""
    fields: Fields = {}
    for description in descriptions(root):
        values = [(tag, [text]) for tag, text in description.items()]
        values += [(own.tag, _texts(own)) for own in description if own.tag in _BY_TAG]
        for tag, texts in values:
            if tag in _BY_TAG:
                fields.setdefault(_BY_TAG[tag], []).extend(filter(None, map(str.strip, texts)))
    return fields


def but(fields: Fields, *unwanted: Field) -> Fields:
    """Return the lists other than these."""
    return {field: items for field, items in fields.items() if field not in unwanted}


def is_same(first: Fields, second: Fields) -> bool:
    """Tell whether the lists are equal but for their order, which managers change."""
    return first.keys() == second.keys() and all(
        sorted(items) == sorted(second[field]) for field, items in first.items()
    )


def _texts(element: Element) -> list[str]:
    return [item.text or "" for item in element.iter(f"{RDF}li")] or [element.text or ""]
