"""Whatever a sentence, a table, a card or a page is given stays text."""

import lxml.html
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from c2i.markup import macros, render
from c2i.markup.cards import Card, cards, chart
from c2i.markup.text import bullets, caution, folded, headline, say, table, verbatim
from c2i.notebook import Settings
from c2i.plots.figure import Figure
from c2i.report.sharing import without_folders

NAME = """<script>'a' "b" &amp; {{ 1 }} $x$"""
MAKERS = {
    "say": lambda name: say(name).html,
    "caution": lambda name: caution(name).html,
    "headline": lambda name: headline(name, name).html,
    "bullets": lambda name: bullets([name], if_none="").html,
    "verbatim": lambda name: verbatim(name).html,
    "folded": lambda name: folded(say(name), name).html,
    "table": lambda name: table(pd.DataFrame({name: name}, pd.Index([name], name=name)), "").html,
    "cards": lambda name: cards(name, [Card(Image.new("RGB", (2, 2)), name, [name, name])]).html,
    "chart": lambda name: chart(Figure(0.1, 0.1), name).html,
    "status": lambda name: macros("panel.html").status(name, "red"),
    "notebook": lambda name: render("notebook.html", title=name, cells=""),
    "sweep": lambda name: render(
        "sweep.html",
        parts=[say(name)],
        reports=[{"title": name, "folder": "01", "scores": {name: [0.5, 0.4, 0.6]}}],
        columns=[name, "other"],
        failures=[name],
    ),
}


def parsed(html):
    """Each element's tag, attributes and text, with the name shortened to a word."""
    return [
        [(part or "").replace(NAME, "WORD") for part in (e.tag, *e.values(), e.text, e.tail)]
        for e in lxml.html.fromstring(html).iter()
    ]


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_name_with_markup_is_shown_as_a_plain_word_is(make):
    assert "WORD" in make("WORD")
    assert parsed(make(NAME)) == parsed(make("WORD"))


def test_a_notebook_keeps_mathjax_off_a_name():
    output = lxml.html.fromstring(say(NAME)._repr_html_())
    assert {"tex2jax_ignore", "mathjax_ignore"} <= set(output.classes)
    assert output.text_content() == NAME


def test_a_table_has_each_number_in_its_row_and_column():
    frame = pd.DataFrame({"AP": [0.5, np.nan], "n": [3, 4]}, pd.Index(["a", "b"], name="class"))
    rows = lxml.html.fromstring(table(frame, {"AP": ".2f"}).html).iter("tr")
    expected = [["class", "AP", "n"], ["a", "0.50", "3"], ["b", "–", "4"]]
    assert [[cell.text for cell in row] for row in rows] == expected


def test_a_folder_is_left_out_of_a_report_as_the_templates_spell_it(tmp_path):
    source = tmp_path / "O'Brien & son" / "holiday"
    html = str(say(f"Read {source}.").html)
    assert without_folders(html, Settings(source=str(source))) == "<p>Read holiday.</p>"
