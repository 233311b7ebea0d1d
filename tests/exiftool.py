"""exiftool, as the independent reader and writer of XMP."""

import json
import shutil
import subprocess

import pytest

needs_exiftool = pytest.mark.skipif(
    not shutil.which("exiftool"), reason="exiftool is not installed"
)
LISTS = "Subject", "HierarchicalSubject", "TagsList"


def exiftool(*arguments):
    command = ["exiftool", "-charset", "filename=utf8", "-@", "-"]
    text = "\n".join(map(str, arguments))
    return subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", check=True
    ).stdout


def metadata(path):
    """All of a file's XMP, by group and name."""
    (found,) = json.loads(exiftool("-json", "-struct", "-G1", "-XMP:all", path))
    return {name: value for name, value in found.items() if name != "SourceFile"}


def keyword_lists(path):
    """The flat list, Lightroom's and digiKam's."""
    found = {name.partition(":")[2]: value for name, value in metadata(path).items()}
    return [sorted(map(str, found.get(name, []))) for name in LISTS]
