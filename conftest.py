"""What the tests and the docstrings' examples share."""

import os
from pathlib import Path

import pytest

# tqdm reads this when it is imported, and the notebooks' kernels inherit it.
os.environ["TQDM_DISABLE"] = "1"


def pytest_configure(config):
    """Only `make test-dinov2` may use the hub, or weights that this machine has fetched before."""
    if "not dinov2" in config.option.markexpr or "dinov2" not in config.option.markexpr:
        os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path(__file__, "nothing"))}


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """The tests start cold, and never touch the user's cache. Parallel workers share this one."""
    own = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(own / "data"))
        patch.setenv(
            "C2I_CACHE", str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache")
        )
        yield
