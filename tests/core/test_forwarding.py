"""The core stands alone, and the released imports lead to the workbook."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import c2i.experiments
import c2i.models
import c2i_core
from c2i_core import _released


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True)


def test_the_core_loads_nothing_of_the_workbook():
    code = "from c2i_core import distance, folds, metric, scoring, solver\n"
    code += "import sys; print(*sys.modules)"
    packages = {name.partition(".")[0] for name in python("-c", code).split()}
    assert "c2i_core" in packages
    assert not packages & {"c2i", "PIL", "tqdm", "distributed"}


def test_the_core_is_small():
    files = Path(c2i_core.__file__).parent.rglob("*.py")
    assert sum(len(file.read_bytes().splitlines()) for file in files) <= 3000


def test_every_forward_leads_somewhere():
    for released, home in _released.MODULES.items():
        assert dir(import_module(f"c2i_core.{released}")) == dir(import_module(home))
    for released, home in _released.NAMES.items():
        assert resolve_name(f"c2i_core.{released}") == resolve_name(home)


def test_each_way_to_import_gives_the_same_objects():
    names = {}
    exec(
        "from c2i_core import *\n"
        "from c2i_core.models import *\n"
        "import c2i_core.models.evidence\n"
        "from c2i_core.experiments import splits\n"
        "from c2i_core import features",
        names,
    )
    assert names["Tagger"] is c2i.Tagger
    assert names["LC2IL1"] is c2i.models.LC2IL1
    assert names["c2i_core"].models.evidence.Evidence is c2i.models.Evidence
    assert names["splits"].hold_out is c2i.experiments.split_photos
    assert names["features"].Classic.__module__ == "c2i.features.classic"


@pytest.mark.parametrize(
    "statement",
    [
        "import c2i_core.nothing",
        "import c2i_core.models.nothing",
        "from c2i_core.models import Nothing",
        "from c2i_core import Nothing",
    ],
)
def test_what_never_was_is_an_import_error(statement):
    with pytest.raises(ImportError):
        exec(statement, {})


def test_both_packages_run_as_the_command():
    assert python("-m", "c2i_core", "--help") == python("-m", "c2i", "--help")
