"""An XMP packet: the lists that hold keywords and notes, and changing those and nothing else."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from c2i.runtime.text import Element, parse_xml
from c2i_core.arrays import digest

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
C2I_NAMESPACE = "urn:c2i:xmp:1/"  # The number is the format's version.
DARKTABLE_NAMESPACE = "http://darktable.sf.net/"

_NEW = b"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="c2i">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>"""
_LEVEL = 3  # Of a property's indentation.
_LAST_WRITER = " c2i saved this file last. "  # A comment, which XMP's libraries drop.
_SYNTAX = RDF, "{http://www.w3.org/XML/1998/namespace}"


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


def read_fields(root: Element) -> Fields:
    """Return the lists of a parsed packet."""
    fields: Fields = {}
    for description in _descriptions(root):
        values = [(tag, [text]) for tag, text in description.items()]
        values += [(own.tag, _texts(own)) for own in description if own.tag in _BY_TAG]
        for tag, texts in values:
            if tag in _BY_TAG:
                fields.setdefault(_BY_TAG[tag], []).extend(filter(None, map(str.strip, texts)))
    return fields


def without(fields: Fields, *unwanted: Field) -> Fields:
    """Return the lists other than these."""
    return {field: items for field, items in fields.items() if field not in unwanted}


def is_same_but_for_order(first: Fields, second: Fields) -> bool:
    """Tell whether the lists are equal but for their order, which managers change."""
    return first.keys() == second.keys() and all(
        sorted(items) == sorted(second[field]) for field, items in first.items()
    )


class Packet:
    """A parsed sidecar, or without `content` a new one. A damaged one raises a ValueError."""

    def __init__(self, content: bytes | None = None) -> None:
        self._root = parse_xml(_NEW if content is None else content, to_edit=True)
        rdf = next(self._root.iter(f"{RDF}RDF"), None)
        if rdf is None:
            raise ValueError("XML, but not XMP")
        if not _descriptions(self._root):
            etree.SubElement(rdf, f"{RDF}Description", {f"{RDF}about": ""})

    @property
    def fields(self) -> Fields:
        return read_fields(self._root)

    @property
    def names_c2i_as_its_maker(self) -> bool:
        return self._root.get("{adobe:ns:meta/}xmptk") == "c2i"

    @property
    def others_digest(self) -> str:
        """A digest of all but the keywords and c2i's notes, whatever their layout."""
        lists = {field.tag for field in (*KEYWORD_LISTS, *NOTES)}
        values = [(tag, _values(own)) for tag, own in self._properties() if tag not in lists]
        return digest(sorted(values))[:12]

    @property
    def is_as_written(self) -> bool:
        """Whether no other program has saved the packet since `mark_as_written`."""
        return bool(self._marks())

    def mark_as_written(self, is_wanted: bool) -> None:
        for mark in self._marks():
            _remove(mark)
        if is_wanted:
            _descriptions(self._root)[0].append(mark := etree.Comment(_LAST_WRITER))
            mark.tail = _set_space_before(mark, "\n" + " " * _LEVEL)

    def text_of(self, tag: str) -> str:
        """Return the value of a simple property, or "" if there is none."""
        return next((" ".join(_values(own)) for name, own in self._properties() if name == tag), "")

    def fill_from(self, other: "Packet", *, except_for: tuple[str, ...] = ()) -> None:
        """Copy the properties that this packet lacks, except for those whose tags start so."""
        present = {tag for tag, _ in self._properties()}
        for tag, element in other._properties():  # noqa: SLF001
            if tag not in present and not tag.startswith(except_for):
                _descriptions(self._root)[0].append(copy := deepcopy(element))
                _indent(copy)

    def update(self, fields: Fields) -> None:
        """Make the packet's lists equal to these."""
        before = self.fields
        for field in before | fields:
            if before.get(field) != fields.get(field):
                self._set(field, fields.get(field))
        # Other programs declare c2i's namespace further up, where it would outlast the notes.
        prefixes = {name for own in self._root.iter(etree.Element) for name in own.nsmap if name}
        etree.cleanup_namespaces(self._root, keep_ns_prefixes=sorted(prefixes - {"c2i"}))

    def to_bytes(self) -> bytes:
        document = self._root.getroottree()
        # A packet in an <?xpacket?> wrapper must start with it.
        is_bare = self._root.getprevious() is None
        return etree.tostring(document, encoding="UTF-8", xml_declaration=is_bare) + b"\n"

    def _marks(self) -> list[Element]:
        return [own for own in self._root.iter(etree.Comment) if own.text == _LAST_WRITER]

    def _properties(self) -> Iterator[tuple[str, Element]]:
        """Yield each property's tag and element. One that is an attribute is made an element."""
        for holder in _descriptions(self._root):
            for tag, text in holder.items():
                if tag.startswith("{") and not tag.startswith(_SYNTAX):
                    namespace = etree.QName(tag).namespace
                    prefixes = {name: own for name, own in holder.nsmap.items() if own == namespace}
                    (element := etree.Element(tag, nsmap=prefixes)).text = text
                    yield tag, element
            yield from ((own.tag, own) for own in holder.iterchildren(etree.Element))

    def _set(self, field: Field, items: list[str] | None) -> None:
        holders = _descriptions(self._root)
        old = [element for holder in holders for element in holder.findall(field.tag)]
        if items is not None:
            new = _list_element(old[0].getparent() if old else holders[0], field, items, old)
            if old:
                old[0].addprevious(new)
            _indent(new)
        for holder in holders:
            holder.attrib.pop(field.tag, None)
        for element in old:
            _remove(element)


def _descriptions(root: Element) -> list[Element]:
    """Return the elements that hold a packet's properties."""
    return [own for rdf in root.iter(f"{RDF}RDF") for own in rdf.findall(f"{RDF}Description")]


def _texts(element: Element) -> list[str]:
    return [item.text or "" for item in element.iter(f"{RDF}li")] or [element.text or ""]


def _values(element: Element) -> list[str]:
    elements = list(element.iter(etree.Element))
    texts = [(own.text or "").strip() for own in elements]
    texts += [text for own in elements for tag, text in own.items() if not tag.startswith(_SYNTAX)]
    return sorted(filter(None, texts))


def _list_element(holder: Element, field: Field, items: list[str], old: list[Element]) -> Element:
    """Add a list whose items keep the attributes, such as a language, that they had in `old`."""
    attributes = {
        (item.text or "").strip(): dict(item.attrib) for own in old for item in own.iter(f"{RDF}li")
    }
    declared = [name for name, own in (old or [holder])[0].nsmap.items() if own == field.namespace]
    prefix = declared[0] if declared else field.prefix
    element = etree.SubElement(holder, field.tag, nsmap={prefix: field.namespace})
    if not field.container:
        element.text = "".join(items)
        return element
    container = etree.SubElement(element, f"{RDF}{field.container}")
    for text in items:
        etree.SubElement(container, f"{RDF}li", attributes.get(text)).text = text
    return element


def _indent(element: Element) -> None:
    etree.indent(element, " ", level=_LEVEL)
    element.tail = _set_space_before(element, "\n" + " " * _LEVEL)


def _remove(element: Element) -> None:
    _set_space_before(element, element.tail)
    element.getparent().remove(element)


def _set_space_before(element: Element, space: str | None) -> str | None:
    """Replace the white space before an element, and return what was there."""
    previous = element.getprevious()
    owner, name = (element.getparent(), "text") if previous is None else (previous, "tail")
    before = getattr(owner, name)
    setattr(owner, name, space)
    return before
