"""From a user's file to text or XML. All decoding and all XML parsing happen here."""

import math
import re
import unicodedata
import xml.etree.ElementTree
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import charset_normalizer
from defusedxml import DefusedXmlException, ElementTree
from lxml import etree

from c2i.runtime.limits import check_size

# Given all its encodings to choose from, the library takes Windows-1252 for Windows-1250.
_ENCODINGS = ("utf_8", "utf_16", "utf_16_le", "cp1252")
_UNCERTAIN = {"cp1252": "Windows-1252", "utf_16_le": "UTF-16"}
_ARCHIVE_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_XML_PADDING = "\0 \t\r\n"


@dataclass(frozen=True)
class TextFile:
    """The text of a file, and a warning if its encoding is a guess that may be wrong."""

    text: str
    problems: list[str]


def read_text_file(path: Path, max_bytes: int | None = None) -> TextFile:
    """Decode a file in UTF-8, UTF-16 or Windows-1252, or raise a ValueError that names it."""
    if max_bytes:
        check_size(path, max_bytes)
    content = path.read_bytes()
    if content.startswith(_ARCHIVE_STARTS):
        raise ValueError(
            f"{path.name} is an archive, or a workbook that cannot be read here: "
            "save the table as CSV"
        )
    text, encoding = decode(content, path.name)
    problems = []
    if encoding in _UNCERTAIN and not text.isascii():
        problems.append(
            f"{path.name} was read as {_UNCERTAIN[encoding]}, which is a guess: check its accents."
        )
    if "\0" in text:
        problems.append(f"{path.name} holds NUL characters, which were dropped: check its names.")
    # Fixed-width exports pad with NUL, and DOS programs end a file with Ctrl-Z.
    text = text.replace("\0", "").rstrip("\x1a")
    return TextFile(unicodedata.normalize("NFC", text), problems)


def read_text(path: Path, max_bytes: int | None = None) -> str:
    """Return only the text of `read_text_file`."""
    return read_text_file(path, max_bytes).text


def file_start(path: Path, size: int) -> str:
    """Return a file's first bytes as text, enough to tell its format by, in UTF-16 too."""
    with path.open("rb") as file:
        return file.read(size).replace(b"\0", b"").decode("utf-8", "replace")


def parse_xml(content: bytes) -> Element:
    """Parse XML without expanding entities, or raise a ValueError that gives the cause.

    A file that is not in the encoding that it declares is decoded like any other text.
    """
    # Entities are defined after "<!". Without any, the standard parser is safe, and twice as fast.
    parser = ElementTree if b"!" in content else xml.etree.ElementTree
    try:
        # Stripping frees an XMP packet of its padding, but would cut a character of UTF-16.
        for candidate in content, content.strip(_XML_PADDING.encode()):
            with suppress(ParseError, LookupError, ValueError):
                return parser.fromstring(candidate)
        text, _ = decode(content, "the XML")
        return ElementTree.fromstring(re.sub(r"^<\?xml .*?\?>", "", text.strip(_XML_PADDING)))
    except ParseError as error:
        raise ValueError(f"broken XML: {error}") from error
    except DefusedXmlException as error:
        raise ValueError("XML that defines entities is not read") from error


def parse_xml_document(content: bytes) -> Any:
    """Parse XML that is to be written again, with its prefixes, comments and instructions.

    Return lxml's root element. No encoding is guessed, since a wrong guess would be saved.
    """
    parser = etree.XMLParser(resolve_entities=False, strip_cdata=False)
    is_utf_16 = b"\0" in content[:4]
    try:
        root = etree.fromstring(content if is_utf_16 else content.strip(b"\0 \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise ValueError(f"broken XML: {error.msg}") from error
    if root.getroottree().docinfo.doctype:
        raise ValueError("XML with a document type is not changed")
    return root


def decode(content: bytes, name: str, encodings: Sequence[str] = _ENCODINGS) -> tuple[str, str]:
    """Return the text and its encoding. `name` is for the error message."""
    # The library judges by how much a text looks like prose, which a table of ✓ does not. So no
    # reading is ruled out for that, and valid UTF-8 beyond ASCII, which is no accident, wins.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=list(encodings), threshold=math.inf
    )
    match = max(
        matches, key=lambda m: m.encoding == "utf_8" and m.multi_byte_usage > 0, default=None
    )
    if match is None:
        raise ValueError(
            f"{name} cannot be read as text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8"
        )
    return str(match), match.encoding
