"""A notebook's prose and outputs as one page, with a table of contents and tables that fit."""

from lxml import html

from c2i.markup import render

_PHONE_LETTERS = 44  # What a row holds at 390 pixels, beside its padding.


def notebook_page(title: str, cells: str) -> str:
    """Return the page for a notebook's cells, which are given as HTML."""
    body = html.fragment_fromstring(cells, create_parent="div")
    for table in body.iterfind(".//table[@class='dataframe']"):
        _label_if_wide(table)
    sections = body.findall(".//h2")
    for number, heading in enumerate(sections, 1):
        heading.set("id", f"section-{number}")
    if sections:
        links = [(heading.get("id"), heading.text_content()) for heading in sections]
        sections[0].addprevious(html.fragment_fromstring(render("contents.html", links=links)))
    return render("notebook.html", title=title, cells=html.tostring(body, encoding=str))


def _label_if_wide(table: html.HtmlElement) -> None:
    """Give each cell its column's heading, so that a phone can show a row as a paragraph."""
    headings, *rows = ([cell.text_content() for cell in row] for row in table.iterfind(".//tr"))
    columns = zip(headings, *rows, strict=True)
    longest_words = (max(map(len, " ".join(own).split()), default=0) for own in columns)
    if sum(length + 1 for length in longest_words) <= _PHONE_LETTERS:
        return
    table.classes.add("wide")
    for row in table.iterfind("tbody/tr"):
        for heading, cell in zip(headings[1:], row[1:], strict=True):
            cell.set("data-heading", heading)
