"""What notebooks 1, 4 and 5 compute by hand equals the library on awkward data too."""

import re
import shutil

import pandas as pd
import pytest

from c2i.report.executing import execute, notebook_folder


@pytest.fixture(scope="module")
def uneven_photos(few_photos, tmp_path_factory):
    """With unknown labels, and a class of one photo, which one side of any split lacks."""
    folder = shutil.copytree(few_photos, tmp_path_factory.mktemp("uneven") / "photos")
    labels = pd.read_csv(folder / "labels.csv", index_col="image", dtype=str)
    labels["unicorn"] = ["True"] + ["False"] * (len(labels) - 1)
    labels.loc[labels.index[::7], "cat"] = "?"
    labels.to_csv(folder / "labels.csv")
    return folder


@pytest.mark.parametrize(("number", "n_equalities"), [("01", 4), ("04", 5), ("05", 1)])
def test_the_equalities_hold_and_a_missing_class_is_named(
    number, n_equalities, uneven_photos, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (path,) = notebook_folder().glob(f"{number}_*.ipynb")
    parameters = {"sweep": False, "out": "out"} if number == "05" else {}
    cells = execute(path, {"source": str(uneven_photos), **parameters}).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    text = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)

    assert re.findall(r"^equal to .*: (\w+)$", text, re.MULTILINE) == ["True"] * n_equalities
    assert re.search("No (training|held-out) photo has [^.]*“unicorn”", text)
    if number == "05":
        for name in "comparison/summary", "own-descriptors/summary", "tables/table-1":
            exported = pd.read_csv(tmp_path / "out" / f"{name}.csv")
            assert "Nearest mean" in exported["method"].tolist()
            assert "map_paper" not in exported
