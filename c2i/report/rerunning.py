"""The end of a page: the command that makes it again, and all its parameters and versions."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator

import pandas as pd

from c2i.experiments.environment import environment
from c2i.markup.text import Text, folded, say, table, verbatim
from c2i.notebook.parameters import Settings
from c2i.report.sharing import shareable


def how_to_rerun(command: str, settings: Settings, fingerprint: str) -> Iterator[Text]:
    if (shared := shareable(settings)) != settings:
        yield say("The folders above your files are left out here, so give their whole paths.")
    yield verbatim(rerun_command(command, shared))
    facts = shared.plain() | {"data fingerprint": fingerprint} | environment()
    values = {name: _as_argument(value) for name, value in facts.items()}
    yield folded(table(pd.DataFrame({"value": values}), ""), "All parameters and versions")


def rerun_command(command: str, settings: Settings) -> str:
    """Return the command line for these settings, quoted for this system's shell."""
    changed = {"source": settings.source} | settings.changed()
    options = [
        word for name, value in changed.items() for word in ("-p", name, _as_argument(value))
    ]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["c2i", command, *options, "--out", "FOLDER"])


def _as_argument(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)
