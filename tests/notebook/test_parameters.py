"""The notebooks' own first cells, run in this process with what papermill would inject."""

import re
import warnings
from pathlib import Path

import jupytext
import numpy as np
import pytest
import yaml
from papermill.translators import PythonTranslator

from c2i.notebook import Settings, check_parameters
from c2i.notebook.parameters import READING, ClaimsSettings, read_parameter_file
from c2i.report.executing import notebook_folder

NOTEBOOKS = "01", "02", "03", "04", "05", "06", "07", "08", "review"
WIDGETS_FILES = sorted(Path(__file__).parents[1].glob("stored/*/*.yaml"))
# How a reader's copy of a notebook may ask for the check.
IN_PLACE = "from c2i.notebook import check_parameters\ncheck_parameters(globals())"


def first_cells(name):
    """Return a notebook's parameters cell, and the next one up to its check."""
    (path,) = notebook_folder().glob(f"{name}*.py")
    cells = [cell for cell in jupytext.read(path).cells if cell.cell_type == "code"]
    first = next(i for i, cell in enumerate(cells) if "parameters" in cell.metadata.get("tags", []))
    own, imports = (cell.source for cell in cells[first : first + 2])
    return own, "".join(imports.partition("(globals(), parameters))")[:2])


@pytest.fixture(params=["as shipped", "in place"])
def cells_of(request):
    def cells(name):
        own, check = first_cells(name)
        return own, check if request.param == "as shipped" else IN_PLACE

    return cells


def run(*cells, namespace=None):
    """Run cells in order. A dictionary stands for the cell that papermill makes of it."""
    namespace = {} if namespace is None else namespace
    for cell in cells:
        exec(PythonTranslator.codify(cell) if isinstance(cell, dict) else cell, namespace)
    return namespace


def values_of(cell):
    return {name: value for name, value in run(cell).items() if name != "__builtins__"}


def test_the_reports_parameter_cell_has_the_defaults_of_the_command():
    own, _ = first_cells("report")
    assert values_of(own) == Settings().model_dump() | dict.fromkeys(["out", "scheduler", "reuse"])


def test_the_claims_parameter_cell_has_the_defaults_of_the_command():
    own, _ = first_cells("claims")
    expected = ClaimsSettings().plain() | dict.fromkeys(["out", "scheduler", "resume"])
    assert values_of(own) == expected


@pytest.mark.parametrize("name", [*NOTEBOOKS[:-1], "report", "claims"])
def test_every_research_notebook_takes_features_and_the_options_for_labels(name):
    assert {"features", *READING} <= values_of(first_cells(name)[0]).keys()


@pytest.mark.filterwarnings("ignore:this notebook makes no use of")
@pytest.mark.parametrize(
    ("name", "expected"), [("03", "dinov2"), ("02", "dinov2"), ("04", "dinov2"), ("07", "auto")]
)
def test_only_a_lesson_on_a_paper_takes_a_files_paper_features(name, expected):
    own, check = first_cells(name)
    assert run(own, {"paper_features": "dinov2"}, check)["features"] == expected


def test_weights_that_an_earlier_release_tuned_stay_on_sift(tmp_path):
    found = [read_parameter_file(file).get("paper_features") for file in WIDGETS_FILES]
    assert found == [None, None, "sift"] * 2
    (typed := tmp_path / "typed.yaml").write_text("solver: paper", "utf-8")
    assert read_parameter_file(typed) == {"solver": "paper"}


def test_a_copy_of_the_report_gets_the_settings_that_its_cell_lacks():
    check_parameters(namespace := {"source": "msrc", "protocol": "quick", "dissimilar_weight": 0})
    assert Settings(**{name: namespace[name] for name in Settings.model_fields}).source == "msrc"


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_checks_every_parameter_of_its_cell(name, cells_of):
    own, check = cells_of(name)
    with warnings.catch_warnings(action="error"):
        run(own, check)
    for parameter in values_of(own):
        with pytest.raises(ValueError, match=f"{parameter} cannot be"):
            run(own, {parameter: {"not": "this"}}, check)


def test_text_becomes_values(cells_of):
    for name, text, values in [
        ("05", {"sweep": "false", "n_splits": "None"}, {"sweep": False, "n_splits": None}),
        ("02", {"l2": "1e-2", "label": 7}, {"l2": 0.01, "label": "7"}),
        ("06", {"classes": "a,b"}, {"classes": ["a", "b"]}),
    ]:
        own, check = cells_of(name)
        namespace = run(own, text, check)
        assert {name: namespace[name] for name in values} == values


def test_typed_parameters_are_converted_too(cells_of):
    own, check = cells_of("08")
    typed = 'strike = [{"label": "a", "photo": "b", "x": 1, "y": 2}]'
    assert run(f"{own}\n{typed}", check)["strike"][0].photo == "b"


@pytest.mark.parametrize(
    ("name", "injected", "message"),
    [
        ("05", {"sorce": "msrc"}, "did you mean source?"),
        ("05", {"sweep": "maybe"}, "sweep cannot be 'maybe'"),
        ("05", {"max_side": 100}, "has no parameter max_side"),
        ("05", {"features": "dino"}, "features cannot be 'dino'"),
        ("01", {"seed": 1}, "did you mean random_state?"),
        ("02", {"protocol": "paper"}, "has no parameter protocol"),
        ("02", {"C": 3}, "has no parameter C"),
        ("06", {"n_splits": 3}, "there is no parameter 'n_splits'"),
        ("07", {"max_side": 100}, "has no parameter max_side"),
        ("review", {"random_state": 3}, "has no parameter random_state"),
    ],
)
def test_a_wrong_parameter_is_refused(name, injected, message, cells_of):
    own, check = cells_of(name)
    with pytest.raises(ValueError, match=re.escape(message)):
        run(own, injected, check)


def test_a_name_like_no_parameter_is_refused_unless_it_may_be_the_readers_own():
    own, check = first_cells("01")
    with pytest.raises(ValueError, match="there is no parameter 'banana'"):
        run(own, {"banana": 1}, check)
    with warnings.catch_warnings(action="error"):
        assert run(f"{own}\nbanana = 0", {"banana": 1}, IN_PLACE)["banana"] == 1
        named = check.replace('parameters = "', 'parameters = "banana ')
        assert run(f"{own}\nbanana = 0", {"banana": 1}, named)["banana"] == 1


@pytest.mark.filterwarnings("ignore:this notebook makes no use of")
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_any_notebook_takes_any_widgets_file(name, cells_of):
    own, check = cells_of(name)
    assert len(WIDGETS_FILES) == 6
    for file in WIDGETS_FILES:
        assert run(own, yaml.safe_load(file.read_bytes()), check)["source"] == "holiday"


@pytest.mark.parametrize("file", WIDGETS_FILES[1::3], ids=lambda file: file.parent.name)
def test_strikes_are_used_by_notebook_8_and_notebook_3_sends_them_there(file):
    values = yaml.safe_load(file.read_bytes())
    own, check = first_cells("08")
    with warnings.catch_warnings(action="error"):
        assert [vars(patch) for patch in run(own, values, check)["strike"]] == values["strike"]
    own, check = first_cells("03")
    with pytest.warns(UserWarning, match="No patch is struck out here: .* 08_curation"):
        run(own, values, check)
    with pytest.raises(ValueError, match=r"has no parameter strike.* 08_curation"):
        run(own, {"strike": values["strike"]}, check)


def test_a_toy_before_the_parameters_may_use_any_name():
    own, check = first_cells("01")
    with warnings.catch_warnings(action="error"):
        assert run("weights, total = [1, 2], 3", own, check)["total"] == 3


@pytest.mark.parametrize("imports_first", [False, True])
def test_cells_may_be_rerun_in_any_order(imports_first, cells_of):
    own, check = cells_of("02")
    imports = "from c2i.notebook.parameters import check_parameters, checked_parameters"
    later = "origin = {}\nC, weights, step, sorce = -1, [0.5], 0.01, 1\nsource = 'msrc'"
    with warnings.catch_warnings(action="error"):
        namespace = run(*[imports] * imports_first, own, check, later, check)
    assert (namespace["source"], namespace["weights"]) == ("msrc", [0.5])
    with pytest.raises(ValueError, match="l2 cannot be -1"):
        run("l2 = -1", "source = 'scenes'", check, namespace=namespace)


def test_a_variable_may_take_the_name_of_an_ignored_parameter(cells_of):
    own, check = cells_of("02")
    strikes = yaml.safe_load(WIDGETS_FILES[1].read_bytes())
    with pytest.warns(UserWarning, match="makes no use of .*weights"):
        namespace = run(own, strikes, check)
    with pytest.warns(UserWarning, match="makes no use of"):
        run(check, namespace=namespace | {"weights": np.ones(3)})


def test_the_check_needs_the_parameters_cell_but_no_history():
    with pytest.raises(ValueError, match="run the parameters cell first"):
        run(first_cells("02")[1])
    with pytest.raises(ValueError, match="l2 cannot be -1"):
        check_parameters({"source": "scenes", "l2": -1})
