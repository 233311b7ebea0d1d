"""What the tests and the docstrings' examples share."""

import os

import pytest

# tqdm reads this when it is imported, and the notebooks' kernels inherit it.
os.environ["TQDM_DISABLE"] = "1"


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """The tests start cold, and never touch the user's cache. Parallel workers share this one."""
    own = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "C2I_CACHE", str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache")
        )
        yield
