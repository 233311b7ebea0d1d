"""python -m tools.pinning FOLDER records what the c2i that Python imports stores for its users."""

import json
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from tools.pinning import files, library, models, surface


def write_record(name: str, record: dict[str, Any]) -> None:
    """Write JSON with one entry a line, so that the file can be read."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    Path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


folder = Path(sys.argv[1])
folder.mkdir(parents=True)  # It fails for a release that is pinned already.
with chdir(folder):
    photos = files.write_photos()
    write_record("library.json", library.write_library())
    write_record("answers.json", models.write_models(photos))
    write_record("public_names.json", surface.public_names())
    files.write_outputs()
    files.write_export(photos, Path("export"))
    files.write_parameter_files()
