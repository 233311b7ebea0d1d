"""python -m tools.pinning FOLDER records the c2i that Python imports, in a new folder."""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from c2i.notebook.notebook_files import notebook_folder
from tools.pinning import files, surface


def write_record(name: str, record: dict[str, Any]) -> None:
    """One entry a line, so that the file can be read."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    Path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


folder = Path(sys.argv[1])
(folder / "notebooks").mkdir(parents=True)  # It fails for a release that is pinned already.
for source in notebook_folder().glob("*.py"):
    shutil.copy(source, folder / "notebooks")
with chdir(folder):
    write_record("signatures.json", surface.signatures())
    write_record("commands.json", surface.commands())
    photos = files.write_photos()
    write_record("answers.json", files.write_models(photos))
    files.write_outputs()
    files.write_export(photos, Path("export"))
    files.write_parameter_files()
