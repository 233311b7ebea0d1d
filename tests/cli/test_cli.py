import json
import os
import re
import subprocess
import sys
import zipfile

from c2i import load_dataset
from c2i.cli.lab import lab_folder
from c2i.report.executing import notebook_folder
from tests.command_line import c2i


def test_inspect(awkward_folder):
    folder = awkward_folder
    record = json.loads(c2i("inspect", folder, "--json").stdout)
    assert "rare" in record["images"]["scene-0000.png"]
    assert record["images"]["scene-0031.png"] is None
    assert list(record["skipped"]) == ["broken.jpg"]
    assert "32 images, 31 of them labelled" in c2i("inspect", folder).stdout


def test_cache_shows_and_clears(empty_cache):
    load_dataset("scenes", n_images=4)
    assert "scenes" in c2i("cache").stdout.splitlines()[1]
    assert c2i("cache", "--clear").stdout.splitlines()[1].split() == ["total", "0.0", "MB"]


def test_lab_never_copies_over_either_half_of_an_edited_pair(tmp_path):
    (tmp_path / "report.py").write_text("mine", "utf-8")
    copied = {path.name for path in lab_folder(tmp_path).iterdir()}
    notebooks = {path.name for path in notebook_folder().glob("[!._]*")}
    assert copied == {*notebooks, "c2i-manual"} - {"report.ipynb"}
    assert (tmp_path / "report.py").read_text("utf-8") == "mine"


def test_links_work_in_a_copy_of_the_notebooks(tmp_path):
    files = [*lab_folder(tmp_path).glob("*.*"), *tmp_path.rglob("*.md")]
    links = [
        (file.parent / target).resolve()
        for file in files
        for target in re.findall(
            r"\]\(([\w./-]+\.(?:md|ipynb|png|jpg|csv|json))", file.read_text("utf-8")
        )
    ]
    assert len(links) > 100
    assert [link for link in links if not (link.exists() and link.is_relative_to(tmp_path))] == []


def test_the_manual_is_copied_without_jupyterlabs_checkpoints(tmp_path, monkeypatch):
    (hidden := tmp_path / "docs" / ".ipynb_checkpoints").mkdir(parents=True)
    for page in hidden / "page-checkpoint.md", hidden.with_name("page.md"):
        page.write_text("# A page", "utf-8")
    monkeypatch.setattr("c2i.cli.lab.notebook_folder", lambda: tmp_path / "notebooks")
    copied = lab_folder(tmp_path / "copy") / "c2i-manual" / "docs"
    assert [path.name for path in copied.iterdir()] == ["page.md"]


def test_the_library_loads_no_plotting_or_notebook_package():
    code = "import sys; from c2i import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "c2i.tagger" in loaded
    assert not {"matplotlib", "IPython", "ipywidgets", "papermill", "torch"} & set(loaded)


def test_the_wheel_holds_the_notebooks_and_the_reports_style(tmp_path):
    root = notebook_folder().parent
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=root, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    code = "from c2i.cli.lab import lab_folder; lab_folder(None)"
    unpacked = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, env=unpacked)
    assert len(list(tmp_path.glob("c2i-notebooks/*.ipynb"))) == 11
    assert (tmp_path / "c2i-notebooks" / "c2i-manual" / "docs" / "review.md").exists()
    assert (tmp_path / "c2i" / "xmp" / "exiftool.config").exists()
    assert (tmp_path / "c2i" / "markup" / "templates" / "page.css").exists()
