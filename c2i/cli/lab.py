"""Starting JupyterLab, for `c2i lab` and `c2i review`."""

import os
import subprocess
import sys
from pathlib import Path

import zmq
from jupyter_server.services.kernels.kernelmanager import MappingKernelManager


def run_lab(folder: Path, opened: str = "/lab") -> int:
    """Serve a folder, open this address, and return JupyterLab's exit code once it is stopped."""
    command = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder}"]
    command.append(f"--LabApp.default_url={opened}")
    # Otherwise any user of this machine could listen to the kernel, which sends photos.
    if hasattr(MappingKernelManager, "transport_encryption") and zmq.has("curve"):
        command.append("--MappingKernelManager.transport_encryption=auto")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")  # Usual in a container. It stays on localhost, with a token.
    # Kernels start in the notebooks' folder, where relative paths would mean something else.
    folders = {
        "C2I_DATA": os.environ.get("C2I_DATA") or "data",
        "C2I_CACHE": os.environ.get("C2I_CACHE"),
    }
    absolute = {
        name: str(Path(path).expanduser().absolute()) for name, path in folders.items() if path
    }
    server = subprocess.Popen(command, env=os.environ | absolute)
    while server.poll() is None:
        try:
            server.wait()
        except KeyboardInterrupt:
            continue  # JupyterLab has the interrupt too, and asks before it stops.
    return server.returncode
