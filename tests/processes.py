"""Further processes that start at once, forked from a server that has imported c2i already."""

import multiprocessing
import os
import sys
from multiprocessing import forkserver

_PRELOADED = ["c2i.cli.commands", "c2i.tagger", "distributed", "pytest"]


def start_server():
    """Start the server with this module's imports, before Dask does so with its own."""
    multiprocessing.set_forkserver_preload(_PRELOADED)
    forkserver.ensure_running()


class Python:
    """Like `python -c code arguments`, for a test that is not about what gets imported."""

    def __init__(self, code, *arguments):
        start_server()
        reader, writer = multiprocessing.Pipe(duplex=False)
        job = code, list(map(str, arguments)), dict(os.environ), writer
        self._process = multiprocessing.get_context("forkserver").Process(target=_run, args=job)
        with reader, writer:
            self._process.start()
            self.stderr = os.fdopen(os.dup(reader.fileno()), encoding="utf-8")

    def finish(self):
        """Wait for the end, and return the exit code and the rest of stderr."""
        with self.stderr:
            rest = self.stderr.read()
        self._process.join()
        return self._process.exitcode, rest


def start_c2i(*arguments, after=""):
    """Start the command line in a process of its own, `after` some code."""
    return Python(f"{after}\nfrom c2i.cli.commands import main\nmain()", *arguments)


def _run(code, arguments, variables, writer):
    os.environ.clear()
    os.environ.update(variables)
    os.dup2(writer.fileno(), 2)
    sys.argv = ["c2i", *arguments]
    exec(code, {})
