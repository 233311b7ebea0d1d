import pytest
from threadpoolctl import threadpool_info, threadpool_limits


def set_blas_threads(limits):
    """Unlike an open context of threadpoolctl's, this leaves other threads free to set them too."""
    threadpool_limits(limits, user_api="blas")
    with threadpool_limits(None):
        pass


@pytest.fixture(autouse=True)
def several_threads(monkeypatch):
    """`make test` gives each process one thread, but the runtime must be tried with more."""
    monkeypatch.setattr("c2i_core.threads.workers", lambda: 2)
    before = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    set_blas_threads(2)
    yield
    set_blas_threads(before)
