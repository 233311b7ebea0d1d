"""The model file: a zip archive of one JSON manifest, NumPy arrays and JPEGs. It holds no code.

docs/formats.md describes the format. Every later release must open every earlier one.
"""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from c2i.features import (
    Backbone,
    Classic,
    DenseSIFT,
    DINOv2,
    DINOv2Vectors,
    ImageVectors,
    PatchExtractor,
)
from c2i.models import Annotator
from c2i.models.kept_patches import DistanceTransform, MatchFunction
from c2i.photos.decoding import PathLike
from c2i.runtime.cache import Arrays
from c2i.runtime.files import check_writable, read_note, replacing_durably, write_note
from c2i.runtime.memory import require_memory
from c2i.tagger import own_code
from c2i.tagger.by_patches import ByPatches
from c2i.tagger.by_votes import ByVotes
from c2i.tagger.choices import MODELS, Method, build_features
from c2i.tagger.own_code import OwnCode
from c2i.tagger.sources import Crop, Source, as_jpeg, names_within, recalled_places, remember_places
from c2i.tagger.stored_methods import model_arrays, restore_model, restore_vectors, vector_arrays
from c2i.tagger.striking import Strike
from c2i.tagger.validation import Validation
from c2i_core import __version__
from c2i_core.metric import ITML, ContextualMetric, DiscriminantMetric

# Each file has the lowest format that can hold it. Format 1 is read as 2, of which it is a part.
FORMAT, _FORMAT_WITH_CROPS, _FORMAT_WITH_PHOTOS = 4, 3, 2
MANIFEST = "c2i-model.json"
_EXTRACTORS = {"classic": Classic, "dinov2": DINOv2, "sift": DenseSIFT, "backbone": Backbone}
_VECTORS = {"paper": ImageVectors, "dinov2": DINOv2Vectors}
_METRICS = {"contextual": ContextualMetric, "discriminant": DiscriminantMetric, "itml": ITML}
# The parameters that only format 4 has. They are left out where they are not set.
_NEWEST_PARAMETERS = {"regions", "distance_transform", "scale"}
_QUOTED_FOLDER = r"""(['"])(?:[A-Za-z]:)?[/\\][^'"]*[/\\]"""  # The start of an absolute path.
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


@dataclass(frozen=True)
class Fitted:
    """All that fitting gives a tagger, and that its file holds."""

    method: Method
    network: str | None  # A fingerprint of the features' weights, if they have any.
    classes: list[str]
    sources: list[Source]  # One for each training photo.
    validation: Validation | None
    strikes: list[Strike]


class Supplied(NamedTuple):
    """What `Tagger.load` is given beside the file."""

    device: str
    weights: PathLike | None
    features: PatchExtractor | None
    match_function: MatchFunction | None
    distance_transform: DistanceTransform | None


def write(path: Path, fitted: Fitted, *, with_photos: bool) -> None:
    manifest, arrays, sources = _manifest(fitted), _arrays(fitted), fitted.sources
    if with_photos:
        pictures = {
            f"photos/{i}.jpg": sources[i].thumbnail or as_jpeg(sources[i].pixels())
            for i in fitted.method.shown_photos()
        }
    else:
        patches = fitted.method.patches_by_photo()
        crops = [(i, crop) for i in sorted(patches) for crop in sources[i].cropped(patches[i])]
        arrays["crops/places"] = np.array([(i, *crop.box) for i, crop in crops], int).reshape(-1, 5)
        pictures = {f"crops/{number}.jpg": crop.jpeg for number, (_, crop) in enumerate(crops)}
        manifest = _without_paths(manifest, sources)
    parts = manifest["features"], manifest["model"], manifest["model"].get("metric")
    if any(
        isinstance(own, dict) and _NEWEST_PARAMETERS & {*own.get("parameters", ())} for own in parts
    ):
        manifest["format"] = FORMAT
    members = {MANIFEST: json.dumps(manifest, indent=1, default=_plain).encode()}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    members |= pictures
    with replacing_durably(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so that equal models make equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def read(path: Path, supplied: Supplied) -> Fitted:
    if not path.is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    with path.open("rb") as file, ExitStack() as cleanup:
        with _damage_in_words(path):
            archive = cleanup.enter_context(zipfile.ZipFile(file))
            unpacked = sum(member.file_size for member in archive.infolist())
            require_memory(2 * unpacked, f"Opening {path}", "It may be damaged.")
            manifest = json.loads(archive.read(MANIFEST))
            is_newer = manifest["format"] > FORMAT
        if is_newer:
            raise ValueError(
                f"{path} has model format {manifest['format']}, but this c2i reads up to {FORMAT}: "
                "upgrade c2i"
            )
        with _damage_in_words(path):
            is_transform = "distance_transform" in manifest["model"]["parameters"]
            function = "distance_transform" if is_transform else "match_function"
            parts = {"features": manifest["features"], function: manifest["model"]}
            own = {
                argument: OwnCode(part["own"], _array(archive, f"probes/{argument}.npy"))
                for argument, part in parts.items()
                if "own" in part
            }
        own_code.check_supplied(path, own, supplied._asdict())
        with _damage_in_words(path):
            return _fitted(path, archive, manifest, supplied)


@contextmanager
def _damage_in_words(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = error.args[0] if isinstance(error, KeyError) else error  # Without its quotes.
        raise ValueError(f"{path} is not a c2i model, or is damaged ({cause})") from error


def is_model_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except _DAMAGE:
        return False


def check_destination(out: Path) -> None:
    """Fail now if a model could not be written to `out`, or would replace another kind of file."""
    check_writable(out)
    if out.exists() and out.stat().st_size and not is_model_file(out):
        raise FileExistsError(f"{out} exists and is not a c2i model: choose another name")


def _manifest(fitted: Fitted) -> dict[str, Any]:
    method, calibration = fitted.method, None
    if fitted.validation:
        table = fitted.validation.classes
        calibration = table.astype(object).where(table.notna(), None).to_dict("list")
    chosen = getattr(method.model, "best_params_", {})
    manifest: dict[str, Any] = {
        "format": _FORMAT_WITH_PHOTOS,
        "written_by": __version__,
        "features": _described_extractor(method.extractor) | {"network": fitted.network},
        "model": _described_model(method.model) | {"chosen": chosen},
        "colour_profiles": method.extractor.applies_profiles,
        "classes": fitted.classes,
        "calibration": calibration,
        "photos": [source.path.as_posix() for source in fitted.sources],
        "contents": [source.content for source in fitted.sources],
        "strikes": [strike.label for strike in fitted.strikes],
    }
    if isinstance(method, ByVotes):
        manifest["vectors"] = _described(method.features, _VECTORS, without="patches")
    return manifest


def _without_paths(manifest: dict[str, Any], sources: list[Source]) -> dict[str, Any]:
    """Return a manifest of format 3. Its paths go to notes that only this user can read."""
    names = [source.name for source in sources]
    names = names if all(names) else names_within([source.path for source in sources])
    remember_places(sources, names)
    features = dict(manifest["features"])
    if "own" in features:
        features["own"] = re.sub(_QUOTED_FOLDER, r"\1", features["own"])
    elif (weights := Path(features["parameters"].get("weights", ""))).is_absolute():
        write_note("weights", f"{features['network']} {weights.name}", str(weights))
        features["parameters"] = features["parameters"] | {"weights": weights.name}
    return manifest | {"format": _FORMAT_WITH_CROPS, "features": features, "photos": names}


def _arrays(fitted: Fitted) -> Arrays:
    method, sources = fitted.method, fitted.sources
    arrays = {f"model/{name}": array for name, array in model_arrays(method.model).items()}
    arrays["photos/shapes"] = np.array([source.shape for source in sources])
    arrays["photos/sizes"] = np.array([len(source.boxes) for source in sources])
    arrays["photos/boxes"] = np.vstack([source.boxes for source in sources])
    if grids := [source.cells for source in sources if source.cells is not None]:
        arrays["photos/grids"] = np.array([cells.shape for cells in grids])
        arrays["photos/cells"] = np.concatenate([cells.ravel() for cells in grids])
    arrays["strikes"] = np.array([strike.descriptor for strike in fitted.strikes])
    if fitted.validation:
        arrays["validation/scores"] = fitted.validation.scores
        arrays["validation/labels"] = fitted.validation.labels
    if isinstance(method, ByVotes):
        arrays |= {f"vectors/{name}": a for name, a in vector_arrays(method.features).items()}
    if type(method.extractor) not in _EXTRACTORS.values():
        arrays["probes/features"] = own_code.extractor_probe(method.extractor)
    if own := own_code.own_function(method.model):
        arrays[f"probes/{own[0]}"] = own_code.function_probe(*own)
    return arrays


def _fitted(
    path: Path, archive: zipfile.ZipFile, manifest: dict[str, Any], supplied: Supplied
) -> Fitted:
    arrays = {
        name.removesuffix(".npy"): _array(archive, name)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    method, classes = _method(manifest, arrays, supplied), manifest["classes"]
    if len(classes) != len(method.model.classes_):
        raise ValueError("its class names do not match its weights")

    sources = _sources(path, archive, manifest, arrays, method)
    validation = None
    if columns := manifest["calibration"]:
        table = pd.DataFrame(columns, pd.Index(classes, name="class"))
        table = table.astype(dict.fromkeys(table.columns.drop(["photos", "flag"]), float))
        validation = Validation(table, arrays["validation/scores"], arrays["validation/labels"])
    strikes = [Strike(*pair) for pair in zip(manifest["strikes"], arrays["strikes"], strict=True)]
    return Fitted(method, manifest["features"]["network"], classes, sources, validation, strikes)


def _sources(
    path: Path, archive: zipfile.ZipFile, manifest: dict[str, Any], arrays: Arrays, method: Method
) -> list[Source]:
    names = manifest["photos"]
    digests = manifest.get("contents", [""] * len(names))
    boxes = np.split(arrays["photos/boxes"], arrays["photos/sizes"].cumsum()[:-1])
    photos = zip(names, arrays["photos/shapes"].tolist(), boxes, digests, strict=True)
    sources = [Source(Path(n), tuple(shape), own, b"", content=c) for n, shape, own, c in photos]
    if (grids := arrays.get("photos/grids")) is not None:
        parts = np.split(arrays["photos/cells"], grids.prod(axis=1).cumsum()[:-1])
        for i, cells, grid in zip(method.shown_photos(), parts, grids, strict=True):
            sources[i] = replace(sources[i], cells=cells.reshape(grid))
    if "crops/places" not in arrays:
        thumbnails = {i: archive.read(f"photos/{i}.jpg") for i in method.shown_photos()}
        return [replace(own, thumbnail=thumbnails.get(i, b"")) for i, own in enumerate(sources)]
    crops: list[list[Crop]] = [[] for _ in sources]
    for number, (i, *box) in enumerate(arrays["crops/places"].tolist()):
        crops[i].append(Crop(tuple(box), archive.read(f"crops/{number}.jpg")))
    places, margins = recalled_places(names, digests, path), method.extractor.margins
    return [
        replace(source, path=place, name=name, crops=own, margins=margins)
        for source, place, name, own in zip(sources, places, names, crops, strict=True)
    ]


def _method(manifest: dict[str, Any], arrays: Arrays, supplied: Supplied) -> Method:
    def under(prefix: str) -> Arrays:
        return {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}

    extractor = supplied.features or _built(manifest["features"], _EXTRACTORS)
    if type(extractor) in (DINOv2, Backbone):
        noted = read_note("weights", f"{manifest['features']['network']} {extractor.weights}")
        weights = supplied.weights or noted or extractor.weights
        extractor.set_params(device=supplied.device, weights=weights)
    extractor, model = build_features(extractor), _built(manifest["model"], MODELS)
    extractor.applies_profiles = manifest.get("colour_profiles", False)
    for name in own_code.FUNCTIONS:
        if function := getattr(supplied, name):
            model.set_params(**{name: function})
        elif numpy_name := getattr(model, name, None):
            model.set_params(**{name: own_code.numpy_function(numpy_name)})
    restore_model(model, under("model/"))
    if "vectors" not in manifest:
        model.best_params_ = manifest["model"]["chosen"]
        return ByPatches(extractor, model)
    if metric := manifest["model"]["metric"]:
        model.metric = model.metrics_ if metric == "matrices" else _built(metric, _METRICS)
    vectors = _built(manifest["vectors"], _VECTORS).set_params(patches=extractor)
    restore_vectors(vectors, under("vectors/"))
    return ByVotes(vectors, model)


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)


def _described_extractor(extractor: PatchExtractor) -> dict[str, Any]:
    if type(extractor) in _EXTRACTORS.values():
        return _described(extractor, _EXTRACTORS)
    return {"own": " ".join(repr(extractor).split())}


def _described_model(model: Any) -> dict[str, Any]:
    if isinstance(model, Annotator):
        # Of a user's own metric, only the matrices are kept.
        metric: object = None if model.metric is None else "matrices"
        if type(model.metric) in _METRICS.values():
            metric = _described(model.metric, _METRICS)
        return _described(model, MODELS, without="metric") | {"metric": metric}
    described = _described(model, MODELS, without="match_function")
    if transform := described["parameters"].get("distance_transform"):
        described["parameters"]["distance_transform"] = own_code.numpy_name(transform)
    if own := own_code.own_function(model):
        argument, function = own
        name = getattr(function, "__name__", type(function).__name__)
        described["own"] = f"the {argument.replace('_', ' ')} {name}"
    return described


def _described(part: Any, named: dict[str, Any], without: str = "") -> dict[str, Any]:
    for name, kind in named.items():
        if type(part) is kind:
            parameters = part.get_params(deep=False)
            left_out = {without, *(k for k in _NEWEST_PARAMETERS if parameters.get(k) is None)}
            return {
                "name": name,
                "parameters": {k: v for k, v in parameters.items() if k not in left_out},
            }
    raise ValueError(f"a model file holds no code, so it cannot hold a {type(part).__name__}")


def _built(description: dict[str, Any], named: dict[str, Any]) -> Any:
    parameters = description["parameters"].items()
    return named[description["name"]](
        **{name: tuple(value) if isinstance(value, list) else value for name, value in parameters}
    )


def _plain(value: object) -> object:
    """Paths and NumPy's numbers, which JSON does not know."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
