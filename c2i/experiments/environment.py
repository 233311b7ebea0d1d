"""The software and hardware behind a result."""

import platform
from importlib.metadata import version
from pathlib import Path

from joblib import cpu_count

from c2i_core import __version__

_PACKAGES = ("numpy", "scipy", "scikit-learn", "scikit-image", "pillow")


def environment() -> dict[str, str]:
    return {
        "c2i": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in _PACKAGES},
        "hardware": f"{_processor()}, {cpu_count()} cores, {platform.system()}",
    }


def _processor() -> str:
    # On Linux, platform.processor() is empty or only names the architecture.
    if (info := Path("/proc/cpuinfo")).exists():
        for line in info.read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
