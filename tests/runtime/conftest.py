import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True)
def several_threads(monkeypatch):
    """`make test` gives each process one thread, but the runtime must be tried with more."""
    monkeypatch.setattr("c2i_core.threads.workers", lambda: 2)
    with threadpool_limits(2, user_api="blas"):
        yield
