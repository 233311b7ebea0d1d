"""The lists in an XMP packet that hold keywords, and those in which c2i notes what it wrote."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
C2I_NAMESPACE = "urn:c2i:xmp:1/"  # The number is the format's version.


class Field(NamedTuple):
    """A property of XMP whose value is a list of texts."""

    prefix: str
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

MACHINE, ANSWERED, REMOVED, CREATED = NOTES = tuple(
    Field("c2i", C2I_NAMESPACE, name)
    for name in ("MachineTags", "AnsweredTags", "RemovedTags", "CreatedLists")
)
_BY_TAG = {field.tag: field for field in (*KEYWORD_LISTS, *NOTES)}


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


def _texts(element: Element) -> list[str]:
    return [item.text or "" for item in element.iter(f"{RDF}li")] or [element.text or ""]
