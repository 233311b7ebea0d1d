"""What stands at an output's path: a link, a private file, a pipe, or a disk that is full."""

import errno
import os
import stat
from pathlib import Path

import pytest

from c2i import Tagger
from c2i.runtime.files import replace_together, replacing
from tests.command_line import c2i
from tests.processes import start_c2i


@pytest.fixture(scope="module")
def model(tagger, tmp_path_factory):
    tagger.save(path := tmp_path_factory.mktemp("writing") / "model.c2i")
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_model_is_written_through_a_link_and_stays_private(tagger, tmp_path):
    (real := tmp_path / "kept" / "v1.c2i").parent.mkdir()
    (link := tmp_path / "latest.c2i").symlink_to("kept/v1.c2i")
    tagger.save(link)  # It leads nowhere yet.
    real.write_bytes(b"earlier")
    real.chmod(0o600)
    tagger.save(link)
    assert (link.is_symlink(), mode_of(real)) == (True, 0o600)
    assert Tagger.load(real).classes_ == tagger.classes_


def test_a_private_file_is_never_open_to_others_and_a_new_one_is_as_usual(tmp_path):
    (usual := tmp_path / "usual").touch()
    for name, mode in ("private", 0o400), ("shared", 0o664), ("new", None):
        if mode:
            (tmp_path / name).touch()
            (tmp_path / name).chmod(mode)
        with replacing(tmp_path / name) as partial:
            partial.write_bytes(b"new")
            assert mode is None or mode_of(partial) == 0o600
        assert mode_of(tmp_path / name) == (mode or mode_of(usual))


def test_a_reports_files_keep_their_links_and_modes(tmp_path):
    for folder in "staging", "out":
        (tmp_path / folder).mkdir()
    for name in "ab":
        (tmp_path / "staging" / name).write_bytes(b"new")
    (tmp_path / "out" / "a").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "out" / "b").touch(0o600)
    replace_together(tmp_path / "staging", tmp_path / "out")
    assert (tmp_path / "elsewhere").read_bytes() == (tmp_path / "out" / "b").read_bytes() == b"new"
    assert ((tmp_path / "out" / "a").is_symlink(), mode_of(tmp_path / "out" / "b")) == (True, 0o600)


def test_tags_are_written_through_a_link_again_and_again(model, scenes, tmp_path):
    (link := tmp_path / "link.csv").symlink_to("real.csv")
    for count in 1, 2:
        assert c2i("tag", model, *scenes.paths[:count], "--out", link).exit_code == 0
    assert (link.is_symlink(), len((tmp_path / "real.csv").read_bytes().splitlines())) == (True, 3)


def test_a_pipe_is_refused_before_any_work_and_stays_a_pipe(model, tagger, scenes, tmp_path):
    os.mkfifo(pipe := tmp_path / "results.json")
    for arguments in (
        ["train", "no such folder", "--out", pipe],
        ["tag", model, scenes.paths[0], "--out", pipe],
        ["explain", model, scenes.paths[0], "cat", "--out", pipe],
        ["report", "no such folder", "--out", tmp_path],
    ):
        assert (
            c2i(*arguments).output
            == f"Error: cannot write {pipe}: it is a pipe, not a regular file\n"
        )
    with pytest.raises(OSError, match="it is a pipe"):
        tagger.save(pipe)
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]


def test_a_device_is_refused(tagger, tmp_path, monkeypatch):
    (stand_in := tmp_path / "device").write_bytes(b"kept")
    facts = os.stat_result([stat.S_IFCHR | 0o666, *stand_in.stat()[1:]])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="it is a device"):
        patch.setattr(Path, "stat", lambda *_, **__: facts)
        tagger.save(stand_in)
    assert stand_in.read_bytes() == b"kept"


def test_a_pdf_that_the_disk_cannot_hold_gives_one_line(model, scenes, tmp_path):
    limited = (
        "import resource; from c2i import plots\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))"
    )
    out = tmp_path / "why.pdf"
    run = start_c2i("explain", model, scenes.paths[0], "cat", "--out", out, after=limited)
    assert run.finish() == (1, f"Error: cannot write {out}: {os.strerror(errno.EFBIG)}\n")
    assert not list(tmp_path.iterdir())
