import ast
import json
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from itertools import product
from pathlib import Path
from types import ModuleType

import jupytext
import nbformat
import pandas as pd
import pytest

from c2i import Tagger, read_collection
from c2i.notebook import check_before_training
from c2i.notebook.examples import MISLABELLED, example_folders
from c2i.notebook.parameters import Settings, check_parameters, write_parameter_file
from c2i.report.executing import execute, notebook_folder
from tools.pinning.surface import PUBLIC_MODULES

SOURCES = sorted(notebook_folder().glob("*.py"))
every_notebook = pytest.mark.parametrize(
    "path", [source.with_suffix(".ipynb") for source in SOURCES], ids=lambda path: path.stem
)


def content(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in notebook.cells]


@every_notebook
def test_the_pair_agrees_and_was_executed_in_order(path):
    notebook = nbformat.read(path, 4)
    assert content(notebook) == content(jupytext.read(path.with_suffix(".py"))), "make notebooks"
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))


@every_notebook
def test_it_uses_only_public_names(path):
    modules = {}  # Those that it imports by name, such as charts.
    nodes = list(ast.walk(ast.parse(path.with_suffix(".py").read_bytes())))
    for node in nodes:
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("c2i") for alias in node.names)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("c2i"):
            assert node.module in PUBLIC_MODULES
            for name in (alias.name for alias in node.names):
                found = getattr(__import__(node.module, fromlist=[name]), name)
                assert (
                    name in import_module(node.module).__all__ or found.__name__ in PUBLIC_MODULES
                )
                if isinstance(found, ModuleType):
                    modules[name] = found
    for node in nodes:
        if isinstance(node, ast.Attribute) and (module := modules.get(ast.unparse(node.value))):
            assert node.attr in module.__all__


@every_notebook
def test_outputs_are_of_the_synthetic_scenes_and_hold_no_local_path(path):
    outputs = [out for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", [])]
    text = "\n".join(out.get("text") or out.data["text/plain"] for out in outputs)
    assert "scenes (synthetic)" in text
    assert not re.search(r"(^|\s)(/\w+/|[A-Z]:\\)", text)


@every_notebook
def test_nbval_reproduces_the_committed_outputs(path):
    options = ["--nbval", "--nbval-current-env", "--nbval-sanitize-with"]
    command = [
        sys.executable,
        "-m",
        "pytest",
        *options,
        Path(__file__).with_name("nbval.cfg"),
        path,
    ]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ)
    assert result.returncode == 0, result.stdout


# The tests of saved files, below, do this for notebook 6 and the report.
@pytest.mark.parametrize(
    "path", sorted(notebook_folder().glob("0[1-57]*.ipynb")), ids=lambda p: p.stem
)
def test_papermill_switches_to_other_data_by_one_parameter(path, few_photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offline = {"features": "classic"} if path.stem[1] in "37" else {}
    assert "holiday: 36 images" in str(execute(path, {"source": str(few_photos)} | offline))


def test_the_reports_parameter_cell_has_the_defaults_of_the_command():
    cells = jupytext.read(notebook_folder() / "report.py").cells
    values = {}
    exec(
        next(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])),
        {},
        values,
    )
    unset = "out", "scheduler", "image_column", "tags_column", "separator", "classes", "missing"
    assert values == Settings().model_dump() | dict.fromkeys(unset)


def papermill(notebook, folder, *options):
    command = [sys.executable, "-m", "papermill", notebook_folder() / notebook, "ran.ipynb"]
    return subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["sorce", "msrc"], "did you mean source?"),
        (["sweep", "maybe"], "sweep cannot be 'maybe'"),
        (["features", "dinov2"], "has no parameter features"),
    ],
)
def test_plain_papermill_is_refused_a_wrong_parameter(tmp_path, option, message):
    result = papermill("05_paper_tables.ipynb", tmp_path, "-p", *option)
    assert result.returncode != 0
    assert message in result.stderr


def test_plain_papermill_takes_a_saved_file(few_photos, tmp_path):
    values = {"source": str(few_photos), "l2": 1e-5, "solver": "paper", "features": "classic"}
    saved = write_parameter_file(tmp_path / "p.yaml", values)
    result = papermill(
        "report.ipynb", tmp_path, "-f", saved, "-p", "relative_C", "2e1", "-p", "out", "o"
    )
    assert result.returncode == 0, result.stderr
    assert "unknown parameter" not in result.stderr
    assert "holiday: 36 images" in (tmp_path / "ran.ipynb").read_text("utf-8")
    used = json.loads((tmp_path / "o" / "results.json").read_bytes())["parameters"]
    expected = values | {"source": "holiday", "relative_C": 20}
    assert used == Settings(**expected).model_dump()


def test_notebook_6_takes_what_notebook_3_saves(few_photos, scenes, tmp_path):
    strike = [{"label": "cat", "photo": scenes.paths[0].name, "x": 30, "y": 30}]
    values = {"source": str(few_photos), "max_side": 120, "strike": strike, "features": "classic"}
    values["l2"] = 1
    saved = write_parameter_file(tmp_path / "p.yaml", values)
    result = papermill("06_your_photos.ipynb", tmp_path, "-f", saved, "-p", "out", "o")
    assert result.returncode == 0, result.stderr
    for words in "holiday: 36 images", "makes no use of l2":
        assert words in (tmp_path / "ran.ipynb").read_text("utf-8")
    tagger = Tagger.load(tmp_path / "o" / "model.c2i")
    assert (tagger.features_.max_side, len(tagger.strikes_)) == (120, 1)


def test_notebook_6_explains_the_row_in_predicted_csv(few_photos, scenes, tmp_path):
    (new := tmp_path / "new").mkdir()
    for path in scenes.paths[40:44]:
        shutil.copy(path, new)
    places = {"source": str(few_photos), "new_photos": str(new), "out": str(tmp_path / "o")}
    notebook = execute(
        notebook_folder() / "06_your_photos.ipynb",
        places | {"label": "grass", "features": "classic"},
    )
    figures = [
        out.get("metadata", {}) for cell in notebook.cells for out in cell.get("outputs", [])
    ]
    name, probability = re.search(
        r"“grass” in (\S+):.*?probability (\d\.\d+)", str(figures)
    ).groups()
    rows = pd.read_csv(tmp_path / "o" / "predicted.csv", index_col="path")
    assert float(probability) == pytest.approx(rows.loc[str(new / name), "p(grass)"], abs=0.0051)

    tagger = Tagger.load(tmp_path / "o" / "model.c2i")
    for (path, row), label in product(rows.fillna("").iterrows(), tagger.classes_):
        explanation = tagger.explain(path, label)
        assert explanation.probability == pytest.approx(row[f"p({label})"], abs=2e-3)
        assert explanation.is_tagged == (label in row["tags"].split("; "))
    assert f"Saved {tmp_path / 'o' / 'model.c2i'}" in str(notebook)
    doubts = pd.read_csv(tmp_path / "o" / "doubtful-labels.csv")
    assert doubts["path"].tolist() == tagger.doubtful_labels(None)["path"].tolist()


@pytest.mark.parametrize(
    ("values", "message"),
    [({"label": "cow"}, "the classes are brick"), ({"new_photos": "nowhere"}, "no folder")],
)
def test_a_wrong_class_or_path_is_refused_before_training(few_photos, tmp_path, values, message):
    values = {"label": None, "new_photos": None} | values
    with pytest.raises((ValueError, OSError), match=message):
        check_before_training(read_collection(few_photos), out=tmp_path, **values)


def test_typed_parameters_are_checked_and_converted_too():
    cell = 'source = "scenes"\nstrike = [{"label": "a", "photo": "b", "x": 1, "y": 2}]\nl2 = 0'
    exec(cell, namespace := {"In": [cell]})
    check_parameters(namespace)
    assert namespace["strike"][0].photo == "b"
    with pytest.raises(ValueError, match="l2 cannot be -1"):
        check_parameters(namespace | {"l2": -1})


def test_notebook_6_finds_the_wrong_labels_that_it_planted(tmp_path):
    photos = read_collection(example_folders(tmp_path)[0])
    doubts = Tagger(features="classic").fit(photos).doubtful_labels(6)
    found = {(Path(path).name, name) for path, name, *_ in doubts.itertuples(index=False)}
    assert found >= {(f"scene-{i:04}.png", name) for i, name in MISLABELLED.items()}
