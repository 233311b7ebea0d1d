"""Changing some lists of an XMP packet, and nothing else in it."""

from typing import Any

from lxml import etree

from c2i.labels.text import parse_xml_document
from c2i.labels.xmp.fields import RDF, Field, Fields, descriptions, read_fields

_NEW = b"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="c2i">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>"""
_LEVEL = 3  # Of a property's indentation.


class Packet:
    """A parsed sidecar, or without `content` a new one. A damaged one raises a ValueError."""

    def __init__(self, content: bytes | None = None) -> None:
        self._root = parse_xml_document(_NEW if content is None else content)
        rdf = next(self._root.iter(f"{RDF}RDF"), None)
        if rdf is None:
            raise ValueError("XML, but not XMP")
        if not descriptions(self._root):
            etree.SubElement(rdf, f"{RDF}Description", {f"{RDF}about": ""})

    @property
    def fields(self) -> Fields:
        return read_fields(self._root)

    @property
    def is_blank(self) -> bool:
        """Whether c2i made this packet, and it holds nothing."""
        is_ours = self._root.get("{adobe:ns:meta/}xmptk") == "c2i"
        return is_ours and not any(
            len(own) or set(own.keys()) - {f"{RDF}about"} for own in descriptions(self._root)
        )

    def update(self, fields: Fields) -> None:
        """Make the packet's lists equal to these."""
        before = self.fields
        for field in before | fields:
            if before.get(field) != fields.get(field):
                self._set(field, fields.get(field))

    def to_bytes(self) -> bytes:
        document = self._root.getroottree()
        # A packet in an <?xpacket?> wrapper must start with it.
        is_bare = self._root.getprevious() is None
        return etree.tostring(document, encoding="UTF-8", xml_declaration=is_bare) + b"\n"

    def _set(self, field: Field, items: list[str] | None) -> None:
        holders: list[Any] = descriptions(self._root)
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


def _list_element(holder: Any, field: Field, items: list[str], old: list[Any]) -> Any:
    """Add a list whose items keep the attributes, such as a language, that they had in `old`."""
    attributes = {
        (item.text or "").strip(): dict(item.attrib) for own in old for item in own.iter(f"{RDF}li")
    }
    element = etree.SubElement(holder, field.tag, nsmap={field.prefix: field.namespace})
    container = etree.SubElement(element, f"{RDF}{field.container}")
    for text in items:
        etree.SubElement(container, f"{RDF}li", attributes.get(text)).text = text
    return element


def _indent(element: Any) -> None:
    etree.indent(element, " ", level=_LEVEL)
    element.tail = _set_space_before(element, "\n" + " " * _LEVEL)


def _remove(element: Any) -> None:
    _set_space_before(element, element.tail)
    element.getparent().remove(element)


def _set_space_before(element: Any, space: str | None) -> str | None:
    """Replace the white space before an element, and return what was there."""
    previous = element.getprevious()
    owner, name = (element.getparent(), "text") if previous is None else (previous, "tail")
    before = getattr(owner, name)
    setattr(owner, name, space)
    return before
