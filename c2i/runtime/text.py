"""From a user's file to text or XML. All decoding and all XML parsing happen here."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
from lxml import etree

from c2i.runtime.limits import check_size

Element: TypeAlias = etree._Element  # noqa: SLF001

_UNICODE = ("utf_8", "utf_16")  # UTF-16 is known by its byte-order mark.
_WINDOWS = "cp1252"  # Nearly any bytes are valid in it.
# Without that mark, it is known by which of its first four bytes are NUL.
_UNMARKED: dict[tuple[int, ...], list[str]] = {(0, 2): ["utf_16_be"], (1, 3): ["utf_16_le"]}
_GUESSES = {_WINDOWS: "Windows-1252", "utf_16_be": "UTF-16", "utf_16_le": "UTF-16"}
_ARCHIVE_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CONTROL_CHARACTER = re.compile("[\x01-\x08\x0e-\x1f]")
_WIDE_LINE_BREAK = re.compile("\n\0[^\0]")  # As in UTF-16. No padding looks like this.
_DECLARED_ENCODING = re.compile(rb"""\A\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_NOT_TEXT = "cannot be read as text in UTF-8, or in UTF-16 with a byte-order mark: save it as UTF-8"


@dataclass(frozen=True)
class Decoded:
    """Text, and a warning for each way in which it may have been misread."""

    text: str
    problems: list[str]


def decode(
    content: bytes, name: str, *, declared: Sequence[str] = (), may_guess: bool = True
) -> Decoded:
    """Decode bytes in the encoding that they declare, UTF-8, UTF-16 or else Windows-1252.

    `name` is for messages.
    """
    nuls = tuple(i for i, byte in enumerate(content[:4]) if byte == 0)
    # Given a sample, the library prefers what looks most like prose, and a table of ✓ does not.
    # With a sample of one byte, validity alone decides, and UTF-8 comes before Windows-1252.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=_UNMARKED.get(nuls, [*declared, *_UNICODE, *[_WINDOWS] * may_guess]),
        preemptive_behaviour=bool(declared),
        steps=1,
        chunk_size=1,
        threshold=math.inf,
    ).best()
    if match is None:
        raise ValueError(f"{name} {_NOT_TEXT}")
    text, guess = str(match), _GUESSES.get(match.encoding)
    warning = f"{name} was read as {guess}, which is a guess: check its accents."
    return Decoded(text, [warning] if guess and not text.isascii() else [])


def read_text_file(path: Path, max_bytes: int | None = None) -> Decoded:
    """Read a text file, or raise a ValueError that names it."""
    if max_bytes:
        check_size(path, max_bytes)
    content = path.read_bytes()
    if content.startswith(_ARCHIVE_STARTS):
        raise ValueError(
            f"{path.name} is an archive, or a workbook that cannot be read here: "
            "save the table as CSV"
        )
    file = decode(content, path.name)
    # Fixed-width exports pad with NUL, and DOS programs end a file with Ctrl-Z.
    text = file.text.replace("\0", "").rstrip("\x1a")
    if "\0" in file.text:
        if _CONTROL_CHARACTER.search(text) or _WIDE_LINE_BREAK.search(file.text):
            raise ValueError(f"{path.name} {_NOT_TEXT}")
        file.problems.append(
            f"{path.name} holds NUL characters, which were dropped: check its names. "
            "If it is UTF-16 without a byte-order mark, save it as UTF-8."
        )
    return Decoded(unicodedata.normalize("NFC", text), file.problems)


def read_text(path: Path, max_bytes: int | None = None) -> str:
    """Return only the text of `read_text_file`."""
    return read_text_file(path, max_bytes).text


def file_start(path: Path, size: int) -> str:
    """Return a file's first bytes as text, enough to tell its format by, in UTF-16 too."""
    with path.open("rb") as file:
        return file.read(size).replace(b"\0", b"").decode("utf-8", "replace")


def parse_xml(content: bytes, *, to_edit: bool = False) -> Element:
    """Return the root of an XML document, or raise a ValueError that gives the cause.

    No entity is expanded, and no other file is opened. XML that is parsed `to_edit` keeps its
    comments and instructions, and its encoding is never guessed, since the guess would be saved.
    """
    declared = [name.decode() for name in _DECLARED_ENCODING.findall(content)]
    file = decode(content, "the XML", declared=declared, may_guess=not to_edit)
    text = file.text.strip("\0 \t\r\n")  # An XMP packet is padded.
    if "\0" in text:
        raise ValueError(f"the XML {_NOT_TEXT}")
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        remove_comments=not to_edit,
        remove_pis=not to_edit,
        strip_cdata=not to_edit,
    )
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise ValueError(f"broken XML: {error.msg}") from error
    if (doctype := root.getroottree().docinfo.internalDTD) is not None:
        if to_edit:
            raise ValueError("XML with a document type is not changed")
        from_outside = parser.error_log.filter_types([etree.ErrorTypes.WAR_UNDECLARED_ENTITY])
        if doctype.entities() or from_outside:
            raise ValueError("XML that defines entities is not read")
    return root
