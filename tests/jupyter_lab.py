"""Real JupyterLab on loopback, and a browser for it."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)
LAB_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # Draw the cells out of view too.
    "apputils-extension/notification": {"fetchNews": "false"},
}


@contextmanager
def serving(home, *command):
    """Run a command of c2i that starts JupyterLab, and yield its address and its token."""
    token = secrets.token_hex()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (home / "jupyter_server_config.py").write_text(
        f"c.ServerApp.ip, c.ServerApp.port, c.ServerApp.port_retries = '127.0.0.1', {port}, 0\n"
        "c.LabApp.open_browser, c.LabApp.news_url = False, None\n"
        "c.LabApp.extension_manager = 'readonly'\n"
        "c.LabApp.check_for_updates_class = 'jupyterlab.NeverCheckForUpdate'\n",
        "utf-8",
    )
    (settings := home / "lab" / "user-settings" / "@jupyterlab").mkdir(parents=True)
    for plugin, values in LAB_SETTINGS.items():
        (file := settings / f"{plugin}.jupyterlab-settings").parent.mkdir()
        file.write_text(json.dumps(values), "utf-8")
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "XDG_DATA_HOME"], str(home))
    with (home / "server.log").open("wb") as log:
        server = psutil.Popen(
            [sys.executable, "-m", "c2i", *command],
            env=os.environ | folders | {"JUPYTER_TOKEN": token},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert server.poll() is None, (home / "server.log").read_text("utf-8")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", token
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
        server.wait()


@contextmanager
def browser_page():
    found = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    with sync_playwright() as playwright:
        # With none on the PATH, Playwright looks for its own, and says how to install it.
        browser = playwright.chromium.launch(executable_path=next(filter(None, found), None))
        yield browser.new_page(viewport={"width": 1500, "height": 1100})
        browser.close()


def run_all_cells(page):
    expect(page.locator("#jp-main-statusbar").get_by_text("| Idle")).to_be_visible()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
