"""exiftool, as the independent reader and writer of XMP."""

import atexit
import json
import shutil
import subprocess
from functools import cache

import pytest

needs_exiftool = pytest.mark.skipif(
    not shutil.which("exiftool"), reason="exiftool is not installed"
)
LISTS = "Subject", "HierarchicalSubject", "TagsList"
_END = "exit status "


def exiftool(*arguments):
    """Run one command, and return what it prints."""
    process = _running()
    lines = ["-charset", "filename=utf8", *arguments, "-echo3", f"{_END}${{status}}", "-execute"]
    print(*lines, sep="\n", file=process.stdin, flush=True)
    output = ""
    while (line := process.stdout.readline()) != "{ready}\n":
        assert line, "exiftool has ended"
        output += line
    output, _, status = output.rpartition(_END)
    assert status == "0\n", f"exiftool failed on {arguments}"
    return output


@cache
def _running():
    """One exiftool serves all the tests, since starting it takes far longer than a command."""
    process = subprocess.Popen(
        ["exiftool", "-stay_open", "True", "-@", "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
    )
    atexit.register(process.communicate, "-stay_open\nFalse\n")
    return process


def metadata(path):
    """All of a file's XMP, by group and name."""
    (found,) = json.loads(exiftool("-json", "-struct", "-G1", "-XMP:all", path))
    return {name: value for name, value in found.items() if name != "SourceFile"}


def keyword_lists(path):
    """The flat list, Lightroom's and digiKam's."""
    found = {name.partition(":")[2]: value for name, value in metadata(path).items()}
    return [sorted(map(str, found.get(name, []))) for name in LISTS]
