import json
import re

import numpy as np
import pytest
from lxml import html

from c2i.experiments.claims.statements import CLAIMS
from tests.command_line import AWKWARD, c2i


@pytest.fixture(scope="module")
def written(awkward_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("claims") / "out {a}"
    options = ["--features", "sift, classic", "-p", "max_patches", 12, "-p", "max_side", 100]
    result = c2i("claims", awkward_folder, *options, "--out", out)
    assert result.exit_code == 0, result.output
    return out


def test_the_page_opens_with_the_verdicts_of_claims_json(written):
    page = html.fromstring((written / "claims.html").read_bytes())
    record = json.loads((written / "claims.json").read_bytes())
    tables = page.xpath("//table")[:2]
    assert [th.text for th in tables[0].xpath("thead//th")] == [
        "Claim",
        "With sift",
        "With classic",
    ]
    shown = {
        (row.findtext(".//summary"), features): cell
        for table in tables
        for row in table.xpath("tbody/tr")
        for features, cell in zip(["sift", "classic"], row.xpath("td"), strict=True)
    }
    assert len(shown) == 2 * len(CLAIMS) == len(record["claims"]) + len(record["untested"])
    for claim in record["claims"]:
        cell = shown[claim["claim"], claim["features"]]
        assert cell.findtext("b") == claim["verdict"]
        figures = [
            float(x) for x in re.findall(r"[-+][\d.]+", cell.findtext("small").replace("−", "-"))
        ]
        figures = [0, 0, 0] if cell.findtext("small") == "no difference" else figures
        assert figures == [claim[k] for k in ("difference", "low", "high") if claim[k] is not None]
    assert {claim["rival"] for claim in record["claims"]} >= {"Local NBNN, denser grid", "ITML"}


def test_the_files_stand_alone_and_name_no_folder(written, awkward_folder):
    names = {"claims.html", "claims.ipynb", "claims.json", "parts"}
    assert {path.name for path in written.iterdir()} == names
    page = (written / "claims.html").read_text("utf-8")
    assert not re.search(r"<script|<link|<img|src=|href=(?!\"#)", page)
    text = html.fromstring(page).text_content()
    for expected in awkward_folder.name, AWKWARD, "Skipped broken.jpg", "to be tested: rare":
        assert expected in text
    for path in written.glob("claims.*"):
        assert str(written.parents[1]) not in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--features", "sift,dino"], "features must be one of"),
        (["--features", ""], "features must be one of"),
        (["-p", "relative_C", "3"], "there is no parameter 'relative_C'"),
        (["mine.npz", "--features", "sift"], "holds its own features"),
        (["mine.npz"], "at least 4 labelled photos"),
    ],
)
def test_a_failed_run_gives_one_line_and_leaves_the_old_page(
    tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    np.savez("mine.npz", bags=np.eye(3)[:, None], labels=[0, 1, 0])
    (page := tmp_path / "claims.html").write_text("old", "utf-8")
    result = c2i("claims", *arguments, "--out", tmp_path)
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert message in result.output
    assert page.read_text("utf-8") == "old"
