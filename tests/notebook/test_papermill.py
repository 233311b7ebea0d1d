"""Each notebook runs once under papermill, on a few untidy photos. tests/report runs the report."""

import re
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from papermill import PapermillExecutionError

from c2i import Tagger
from c2i.notebook.parameters import write_parameter_file
from c2i.report.executing import execute, notebook_folder
from tests.plain_papermill import papermill


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch, own_kernels):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(few_photos, tmp_path):
    return shutil.copytree(few_photos, tmp_path / "holiday")


def output_of(number, parameters):
    """Run a notebook, and return the text of its outputs."""
    (path,) = notebook_folder().glob(f"{number}*.ipynb")
    outputs = [out for cell in execute(path, parameters).cells for out in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)


def equalities(text):
    return re.findall(r"^(?:equal to|the same) .*: (\w+)$", text, re.MULTILINE)


@pytest.mark.parametrize(("number", "n_equalities"), [("01", 4), ("04", 5), ("05", 1)])
def test_the_equalities_hold_and_a_missing_class_is_named(number, n_equalities, folder, tmp_path):
    """With unknown labels, and a class of one photo, which one side of any split lacks."""
    labels = pd.read_csv(folder / "labels.csv", index_col="image", dtype=str)
    labels["unicorn"] = ["True"] + ["False"] * (len(labels) - 1)
    labels.loc[labels.index[::7], "cat"] = "?"
    labels.to_csv(folder / "labels.csv")
    parameters = {"01": {}, "04": {"out": "out"}, "05": {"sweep": "false", "out": "out"}}[number]
    text = output_of(number, {"source": str(folder), "features": "classic", **parameters})

    assert "holiday: 36 images" in text
    assert equalities(text) == ["True"] * n_equalities
    assert re.search("No (training|held-out) photo has [^.]*“unicorn”", text)
    assert "Data: holiday. Features: " in text
    assert (f"Saved in {tmp_path / 'out'}" in text) == ("out" in parameters)
    if number == "04":
        exported = pd.read_csv(tmp_path / "out" / "metrics" / "summary.csv")
        assert exported["features"].str.contains("Classic words").all()
    if number == "05":
        for name in "comparison/summary", "tables/table-1":
            exported = pd.read_csv(tmp_path / "out" / f"{name}.csv")
            assert "Nearest mean" in exported["method"].tolist()
            assert "map_paper" not in exported
            assert set(exported["features"]) == {"classic, a patch every 20 pixels"}
        assert not (tmp_path / "out" / "sweep").exists()


@pytest.mark.parametrize(("number", "n_equalities"), [("02", 7), ("03", 3), ("07", 3)])
def test_the_equalities_hold_with_groups_and_copies(number, n_equalities, folder):
    """With unknown labels for the class on view, groups of two, and exact copies of some photos."""
    labels = pd.read_csv(folder / "labels.csv", index_col="image", dtype=str)
    labels["burst"] = [f"b{i // 2}" for i in range(len(labels))]
    labels.loc[labels.index[::7], "grass"] = "?"
    for name in labels.index[labels["grass"] == "True"][:3]:
        shutil.copyfile(folder / name, folder / f"copy-{name}")
        labels.loc[f"copy-{name}"] = labels.loc[name]
    labels.to_csv(folder / "labels.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    parameters = {"source": str(folder), "group_by": "burst", "label": "grass"}
    text = output_of(number, parameters | {"features": "classic"})

    assert "holiday: 39 images" in text
    assert equalities(text) == ["True"] * n_equalities
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_notebook_8_starts_from_the_strikes_that_a_release_saved():
    release = Path(__file__).parents[1] / "stored" / "f41ae3a"
    shutil.copytree(release / "photos", "holiday")
    notebook = papermill("08_curation", "-f", release / "strikes.yaml")
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    for words in "holiday: ", "Class: grass", "Struck out: 1.":
        assert words in outputs


def test_notebook_5_takes_a_file_of_bags(planted, tmp_path):
    bags, labels = planted
    np.savez("mine.npz", *bags, labels=labels, classes=["a", "b", "c"])
    text = output_of("05", {"source": "mine.npz", "out": "out"})
    assert "Data: mine.npz. Features: the file's own." in text
    assert equalities(text) == ["True"]
    assert pd.read_csv(tmp_path / "out" / "n_words" / "sweep.csv").columns[0] == "n_words"


def test_notebook_6_takes_a_saved_file_and_explains_its_own_table(few_photos, scenes, tmp_path):
    (new := tmp_path / "new").mkdir()
    for path in scenes.paths[40:44]:
        shutil.copy(path, new)
    strike = [{"label": "cat", "photo": scenes.paths[0].name, "x": 30, "y": 30}]
    values = {"source": str(few_photos), "max_side": 120, "strike": strike, "features": "classic"}
    saved = write_parameter_file(tmp_path / "p.yaml", values | {"l2": 1, "label": "grass"})
    out = tmp_path / "o"
    notebook = papermill("06_your_photos", "-f", saved, "-p", "new_photos", new, "-p", "out", out)

    for words in "holiday: 36 images", "makes no use of l2", f"Saved {out / 'model.c2i'}":
        assert words in str(notebook)
    tagger = Tagger.load(out / "model.c2i")
    assert (tagger.features_.max_side, len(tagger.strikes_)) == (120, 1)

    figures = [own.get("metadata") for cell in notebook.cells for own in cell.get("outputs", [])]
    name, probability = re.search(
        r"“grass” in (\S+):.*?probability (\d\.\d+)", str(figures)
    ).groups()
    rows = pd.read_csv(out / "predicted.csv", index_col="path").fillna({"tags": ""})
    assert float(probability) == pytest.approx(rows.loc[str(new / name), "p(grass)"], abs=0.0051)
    for (path, row), label in product(rows.iterrows(), tagger.classes_):
        explanation = tagger.explain(path, label)
        assert explanation.probability == pytest.approx(row[f"p({label})"], abs=2e-3)
        assert explanation.is_tagged == (label in row["tags"].split("; "))
    doubts = pd.read_csv(out / "doubtful-labels.csv")
    assert doubts["path"].tolist() == tagger.doubtful_labels(None)["path"].tolist()


def test_the_review_opens_another_folder(folder):
    assert "holiday" in output_of("review", {"source": str(folder), "features": "classic"})


def test_plain_papermill_is_refused_a_wrong_parameter():
    with pytest.raises(PapermillExecutionError, match=r"did you mean source\?"):
        papermill("05_paper_tables", "-p", "sorce", "msrc")
