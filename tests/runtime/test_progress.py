"""Where progress bars go, seen from outside a real kernel."""

import os
import subprocess
import sys

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

# tqdm's clock is replaced by one that jumps, so that every bar is due at once.
SETUP = """
import itertools, tqdm.std
from c2i.runtime.progress import progress
tqdm.std.time = itertools.count(step=2).__next__
"""
NESTED = """
for _ in progress(range(3), "Outer"):
    for _ in progress(range(3), "Inner"):
        pass
"""
WITH_BARS = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}


def start_kernel(environment):
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.start_kernel(env=environment)
    client = manager.client()
    client.start_channels()

    def run(code, *, interactive=True):
        messages = []
        client.execute_interactive(code, allow_stdin=interactive, output_hook=messages.append)
        return [m for m in messages if m["msg_type"] not in ("status", "execute_input")]

    try:
        client.wait_for_ready()
        assert run(SETUP) == []
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def run_cell():
    yield from start_kernel(WITH_BARS)


@pytest.fixture
def run_cell_without_bars():
    yield from start_kernel(WITH_BARS | {"TQDM_DISABLE": "1"})


def test_a_cells_bars_share_one_output_which_ends_empty(run_cell):
    for _ in range(2):
        first, *later = run_cell(NESTED * 2)
        assert first["msg_type"] == "display_data"
        assert {message["msg_type"] for message in later} == {"update_display_data"}
        texts = [message["content"]["data"].get("text/plain", "") for message in later]
        assert any("Outer" in text and "Inner" in text for text in texts)
        assert later[-1]["content"]["data"] == {}


def test_a_bar_that_an_error_leaves_open_is_removed(run_cell):
    messages = run_cell("items = iter(progress(range(5), 'Open')); next(items); next(items); 1 / 0")
    shown = [message["content"]["data"] for message in messages if "data" in message["content"]]
    assert "Open" in shown[0]["text/plain"]
    assert shown[-1] == {}


def test_under_papermill_bars_go_to_stderr(run_cell):
    messages = run_cell(NESTED, interactive=False)
    assert {message["content"].get("name") for message in messages} == {"stderr"}
    assert "Outer" in "".join(message["content"]["text"] for message in messages)


def test_tqdm_disable_turns_a_cells_bars_off(run_cell_without_bars):
    assert run_cell_without_bars(NESTED) == []


def test_a_script_erases_its_bars_from_stderr():
    script = SETUP + NESTED + "import sys; assert 'IPython' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script], env=WITH_BARS, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")
    assert b"Outer" in done.stderr
    assert done.stderr.endswith(b" \r")
