import json
import re
import shutil
import subprocess
import sys

import pytest

from c2i_core.workbook.notebook_files import lab_folder, notebook_folder
from tests.command_line import c2i

AWKWARD = '<script>$\\oops{$ "{x}"'


@pytest.fixture(scope="module")
def folder(scenes, tmp_path_factory):
    """An awkward name for the folder and a class, a class of one, and a broken file."""
    folder = tmp_path_factory.mktemp("cli") / "it's {mine}"
    folder.mkdir()
    rows = ["image,tags", "broken.jpg,rare"]
    for i, (path, row) in enumerate(zip(scenes.paths[:32], scenes.labels, strict=False)):
        shutil.copy(path, folder)
        rows.append(
            f"{path.name},{AWKWARD * int(row[0])};{'grass' * int(row[1])};{'rare' * (i == 0)}"
        )
    (folder / "labels.csv").write_text("\n".join(rows[:-1]), "utf-8")
    (folder / "broken.jpg").touch()
    return folder


def test_report_from_a_folder(folder, tmp_path):
    (tmp_path / "p.yaml").write_text("relative_C: 2e1\nrandom_state: 5\n", "utf-8")
    out = tmp_path / "out {a}"
    result = c2i("report", folder, "-f", tmp_path / "p.yaml", "-p", "random_state", 1, "--out", out)
    assert result.exit_code == 0, result.output
    assert {path.name for path in out.iterdir()} == {"report.html", "report.ipynb", "results.json"}
    results = json.loads((out / "results.json").read_text("utf-8"))
    assert (results["parameters"]["relative_C"], results["parameters"]["random_state"]) == (20, 1)
    assert list(results["methods"]) == ["I2C", "C2I", "LC2I-L1-FS", "LC2I-L1"]
    assert AWKWARD in results["methods"]["C2I"]["average_precision"]

    page = (out / "report.html").read_text("utf-8")
    assert f"{results['methods']['LC2I-L1']['map']:.3f}" in page
    for expected in "&lt;script&gt;", "Skipped broken.jpg", "one seeded split", "data:image/jpeg":
        assert expected in page
    assert not re.search(r"<script|<link|(src|href)=\"(?!data:)|c2i_core", page)


def test_the_papers_protocol_uses_ten_folds(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "photos")
    assert (
        c2i("report", tmp_path / "photos", "-p", "protocol", "paper", "--out", tmp_path).exit_code
        == 0
    )
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert len(results["methods"]["LC2I-L1"]["map_per_split"]) == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "protocl", "paper"], "did you mean protocol?"),
        (["-p", "C", "big"], "C cannot be 'big'"),
        (["no-such-folder"], "there is no folder"),
    ],
)
def test_a_failed_report_gives_one_line_and_leaves_the_old_one(tmp_path, arguments, message):
    (tmp_path / "report.html").write_text("old", "utf-8")
    result = c2i("report", *arguments, "--out", tmp_path)
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert message in result.output
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["old"]


def test_inspect(folder):
    record = json.loads(c2i("inspect", folder, "--json").stdout)
    assert "rare" in record["images"]["scene-0000.png"]
    assert record["images"]["scene-0031.png"] is None
    assert list(record["skipped"]) == ["broken.jpg"]
    assert "32 images, 31 of them labelled" in c2i("inspect", folder).stdout


def test_cache_shows_and_clears(empty_cache):
    c2i("inspect", "scenes")
    assert "scenes" in c2i("cache").stdout.splitlines()[1]
    assert c2i("cache", "--clear").stdout.split()[-3:] == ["total", "0.0", "MB"]


def test_lab_never_copies_over_either_half_of_an_edited_pair(tmp_path):
    (tmp_path / "report.py").write_text("mine", "utf-8")
    copied = {path.name for path in lab_folder(tmp_path).iterdir()}
    assert copied == {path.name for path in notebook_folder().glob("[!._]*")} - {"report.ipynb"}
    assert (tmp_path / "report.py").read_text("utf-8") == "mine"


def test_the_library_loads_no_plotting_or_notebook_package():
    code = "import sys; from c2i_core import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "c2i_core.tagger" in loaded
    assert not {"matplotlib", "IPython", "ipywidgets", "papermill", "torch"} & set(loaded)
