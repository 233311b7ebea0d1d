"""What notebooks 2, 3 and 7 compute by hand equals the library's, on untidy data too."""

import shutil

import pandas as pd
import pytest

from c2i.report.executing import execute, notebook_folder


@pytest.fixture(scope="module")
def untidy_folder(few_photos, tmp_path_factory):
    """Unknown labels for the class on view, groups of two, and exact copies of some photos."""
    folder = shutil.copytree(few_photos, tmp_path_factory.mktemp("untidy") / "photos")
    labels = pd.read_csv(folder / "labels.csv", index_col="image", dtype=str)
    labels["burst"] = [f"b{i // 2}" for i in range(len(labels))]
    labels.loc[labels.index[::7], "grass"] = "?"
    for name in labels.index[labels["grass"] == "True"][:3]:
        shutil.copyfile(folder / name, folder / f"copy-{name}")
        labels.loc[f"copy-{name}"] = labels.loc[name]
    labels.to_csv(folder / "labels.csv")
    return folder


@pytest.mark.parametrize(
    ("name", "count"), [("02_l1_weights", 6), ("03_selected_features", 4), ("07_exemplars", 2)]
)
def test_every_equality_holds(name, count, untidy_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in untidy_folder.iterdir()}
    parameters = {"source": str(untidy_folder), "group_by": "burst", "label": "grass"}
    parameters |= {} if name.startswith("02") else {"features": "classic"}
    notebook = execute(notebook_folder() / f"{name}.ipynb", parameters)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    lines = "".join(output.get("text", "") for output in outputs).splitlines()
    verdicts = [line for line in lines if line.startswith(("equal to", "the same", "the solver"))]
    assert [line.rpartition(": ")[2] for line in verdicts] == ["True"] * count, verdicts
    assert {path: path.read_bytes() for path in untidy_folder.iterdir()} == before
