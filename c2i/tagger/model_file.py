"""The model file: a zip archive of one JSON manifest, NumPy arrays and JPEGs. It holds no code.

docs/reference.md describes the format. Every later release must open every earlier one.
"""

import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from c2i import __version__
from c2i.runtime.cache import Arrays
from c2i.runtime.files import replacing
from c2i.runtime.memory import require_memory
from c2i.tagger.choices import FEATURES, MODELS
from c2i.tagger.learned import Learned, Validation
from c2i.tagger.sources import Source
from c2i.tagger.striking import Strike

FORMAT = 1
MANIFEST = "c2i-model.json"
# What a damaged archive, manifest or array raises on its way through the readers.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
)


class _NewerFormatError(Exception):
    pass


def write(path: Path, learned: Learned) -> None:
    members = {MANIFEST: json.dumps(_manifest(learned), indent=1, default=_plain).encode()}
    for name, array in _arrays(learned).items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    members |= {
        f"photos/{i}.jpg": s.thumbnail for i, s in enumerate(learned.sources) if s.thumbnail
    }
    with replacing(path) as partial, partial.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in members.items():
                # A bare ZipInfo has a fixed date, so that equal models make equal files.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        file.flush()
        os.fsync(file.fileno())


def read(path: Path) -> Learned:
    if not path.is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
                require_memory(2 * unpacked, f"Opening {path}", "It may be damaged.")
                return _learned(archive)
        except _NewerFormatError as error:
            raise ValueError(
                f"{path} has model format {error}, but this c2i reads up to {FORMAT}: upgrade c2i"
            ) from None
        except _DAMAGE as error:
            cause = error.args[0] if isinstance(error, KeyError) else error  # Without its quotes.
            raise ValueError(f"{path} is not a c2i model, or is damaged ({cause})") from error


def is_model_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except _DAMAGE:
        return False


def _manifest(learned: Learned) -> dict[str, Any]:
    calibration = None
    if learned.validation:
        table = learned.validation.classes
        calibration = table.astype(object).where(table.notna(), None).to_dict("list")
    return {
        "format": FORMAT,
        "written_by": __version__,
        "features": _described(learned.features, FEATURES) | {"network": learned.network},
        "model": _described(learned.model, MODELS) | {"chosen": learned.model.best_params_},
        "classes": learned.classes,
        "calibration": calibration,
        "photos": [source.path.as_posix() for source in learned.sources],
        "strikes": [strike.label for strike in learned.strikes],
    }


def _arrays(learned: Learned) -> Arrays:
    arrays = {f"model/{name}": array for name, array in learned.model._stored().items()}
    arrays["photos/shapes"] = np.array([source.shape for source in learned.sources])
    arrays["photos/sizes"] = np.array([len(source.boxes) for source in learned.sources])
    arrays["photos/boxes"] = np.vstack([source.boxes for source in learned.sources])
    arrays["strikes"] = np.array([strike.descriptor for strike in learned.strikes])
    if learned.validation:
        arrays["validation/scores"] = learned.validation.scores
        arrays["validation/labels"] = learned.validation.labels
    return arrays


def _learned(archive: zipfile.ZipFile) -> Learned:
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] > FORMAT:
        raise _NewerFormatError(manifest["format"])
    arrays = {
        name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    features, model = _built(manifest["features"], FEATURES), _built(manifest["model"], MODELS)
    model._restore(
        {n.removeprefix("model/"): a for n, a in arrays.items() if n.startswith("model/")}
    )
    model.best_params_, classes = manifest["model"]["chosen"], manifest["classes"]
    if len(classes) != len(model.classes_):
        raise ValueError("its class names do not match its weights")

    boxes = np.split(arrays["photos/boxes"], arrays["photos/sizes"].cumsum()[:-1])
    photos = zip(manifest["photos"], arrays["photos/shapes"].tolist(), boxes, strict=True)
    thumbnails = {i: archive.read(f"photos/{i}.jpg") for i in model._source_images()}
    sources = [
        Source(Path(name), tuple(shape), own, thumbnails.get(i, b""))
        for i, (name, shape, own) in enumerate(photos)
    ]
    validation = None
    if columns := manifest["calibration"]:
        table = pd.DataFrame(columns, pd.Index(classes, name="class"))
        table = table.astype(dict.fromkeys(table.columns.drop(["photos", "flag"]), float))
        validation = Validation(table, arrays["validation/scores"], arrays["validation/labels"])
    strikes = [Strike(*pair) for pair in zip(manifest["strikes"], arrays["strikes"], strict=True)]
    network = manifest["features"]["network"]
    return Learned(features, network, model, classes, sources, validation, strikes)


def _described(part: Any, named: dict[str, Any]) -> dict[str, Any]:
    for name, kind in named.items():
        if type(part) is kind:
            return {"name": name, "parameters": part.get_params()}
    raise ValueError(f"a model file holds no code, so it cannot hold a {type(part).__name__}")


def _built(description: dict[str, Any], named: dict[str, Any]) -> Any:
    parameters = description["parameters"].items()
    return named[description["name"]](
        **{name: tuple(value) if isinstance(value, list) else value for name, value in parameters}
    )


def _plain(value: object) -> object:
    """Paths and NumPy's numbers, which JSON does not know."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
