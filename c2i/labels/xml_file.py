"""XML from other programs, parsed without expanding entities."""

import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from c2i.labels.tables.csv_file import decoded


def parse_xml(content: bytes) -> Element:
    """A file that is not in the encoding that it declares is read like any other text."""
    try:
        try:
            return ElementTree.fromstring(content)
        except (ParseError, LookupError, ValueError):
            text = decoded(content).strip("\0 \t\r\n")
            return ElementTree.fromstring(re.sub(r"^<\?xml .*?\?>", "", text))
    except ParseError as error:
        raise ValueError(f"broken XML: {error}") from error
    except DefusedXmlException as error:
        raise ValueError("XML that defines entities is not read") from error
