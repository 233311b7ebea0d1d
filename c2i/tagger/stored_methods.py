"""Each fitted method as named arrays, and back. The names are part of the model file's format."""

from dataclasses import fields
from typing import Any

import numpy as np

from c2i.features import DINOv2Vectors
from c2i.features.image_vectors import Components, SoftWords
from c2i.models import C2I, I2C, LC2IL1, LC2IL1FS, LC2IL2, Annotator, Exemplars
from c2i.models.annotator import Voters
from c2i.models.base import numbered_classes
from c2i.models.evidence import checked_match_function
from c2i.models.kept_patches import ClassPatches, KeptPatches, Projection, SaturatingModel
from c2i.models.lc2i import unweighted
from c2i.models.training import Pool
from c2i.runtime.cache import Arrays
from c2i.tagger.by_votes import VectorFeatures

_OF_A_PATCH = ("descriptors", "images", "patches")  # Stored once, however many classes keep it.


def model_arrays(model: Any) -> Arrays:
    if isinstance(model, Annotator):
        return _fields_of(model.voters_) | {"decays": model.decays_}
    arrays = {"n_kept": model.n_kept_, "n_candidates": model.n_candidates_}
    arrays["dimensions"] = np.array(model.n_features_in_)
    if isinstance(model, C2I | I2C):
        return arrays | _pool_arrays(model.pool_)
    arrays |= _kept_arrays(model.kept_)
    if isinstance(model, SaturatingModel):
        arrays |= {"intercepts": model.intercepts_, "origin": model.origin_, "axes": model.axes_}
    if isinstance(model, LC2IL1 | LC2IL2):
        arrays |= {"C": model.C_, "gaps": model.gaps_}
        arrays["relative_C"] = np.array(model.relative_C_ or 0.0)
    return arrays


def restore_model(model: Any, arrays: Arrays) -> None:
    """Give a new model the fitted attributes that `model_arrays` took from its like."""
    if isinstance(model, Annotator):
        model.voters_, model.decays_ = _from_fields(Voters, arrays), arrays["decays"]
        model.metrics_, model.classes_ = arrays["metrics"], numbered_classes(len(model.decays_))
        model.n_features_in_ = len(arrays["origin"])
        return
    model.n_kept_, model.n_candidates_ = arrays["n_kept"], arrays["n_candidates"]
    model.n_features_in_ = int(arrays["dimensions"])
    model.classes_ = numbered_classes(len(model.n_kept_))
    if isinstance(model, C2I | I2C):
        model.pool_ = _pool(arrays)
    elif isinstance(model, SaturatingModel):
        model.intercepts_ = arrays["intercepts"]
        model.origin_, model.axes_ = arrays["origin"], arrays["axes"]
        match_function = checked_match_function(getattr(model, "match_function", None))
        projection = Projection(model.origin_, model.axes_, isinstance(model, Exemplars))
        model.kept_ = KeptPatches(_classes(arrays), model.intercepts_, match_function, projection)
    else:
        transform = getattr(model, "distance_transform", None)
        model.kept_ = KeptPatches.weighted_c2i(_classes(arrays), transform)
    if isinstance(model, LC2IL1 | LC2IL2):
        model.C_, model.gaps_ = arrays["C"], arrays["gaps"]
        model.relative_C_ = float(arrays["relative_C"]) or None
    if isinstance(model, LC2IL1FS):  # Files of the first release hold LC2I-L1's weights.
        model.kept_ = unweighted(model.kept_, model.distance_transform)


def vector_arrays(features: VectorFeatures) -> Arrays:
    if isinstance(features, DINOv2Vectors):
        arrays = {"dimensions": np.array(features.n_features_out_)}
        return arrays | (_fields_of(features.projection_) if features.projection_ else {})
    arrays = {"words": features.words_.words_, "blocks": np.array(len(features.projections_))}
    for block, components in enumerate(features.projections_):
        arrays |= _fields_of(components, f"{block}/")
    return arrays


def restore_vectors(features: Any, arrays: Arrays) -> None:
    """Give a new extractor the fitted attributes that `vector_arrays` took from its like."""
    features.patches_ = features.patches
    if isinstance(features, DINOv2Vectors):
        features.n_features_out_ = int(arrays["dimensions"])
        features.projection_ = _from_fields(Components, arrays) if "axes" in arrays else None
        return
    features.words_ = SoftWords(random_state=features.random_state)
    features.words_.words_ = arrays["words"]
    features.projections_ = [
        _from_fields(Components, arrays, f"{block}/") for block in range(int(arrays["blocks"]))
    ]


def _kept_arrays(kept: KeptPatches) -> Arrays:
    joined = ClassPatches.joined(kept.classes)
    first, rows = joined.distinct()
    patches = {name: getattr(joined, name)[first] for name in _OF_A_PATCH}
    return patches | {"rows": rows, "weights": joined.weights, "typical": joined.typical}


def _classes(arrays: Arrays) -> list[ClassPatches]:
    descriptors, images, patches = (arrays[name][arrays["rows"]] for name in _OF_A_PATCH)
    joined = ClassPatches(descriptors, images, patches, arrays["weights"], arrays["typical"])
    return [
        joined[part] for part in np.split(np.arange(len(images)), arrays["n_kept"].cumsum()[:-1])
    ]


def _pool_arrays(pool: Pool) -> Arrays:
    return {
        "descriptors": np.concatenate(pool.bags),
        "patches": np.concatenate(pool.indices),
        "sizes": np.array([len(bag) for bag in pool.bags]),
        "labels": pool.labels,
    }


def _pool(arrays: Arrays) -> Pool:
    ends = arrays["sizes"].cumsum()[:-1]
    bags, indices = (np.split(arrays[name], ends) for name in ("descriptors", "patches"))
    return Pool(bags, indices, arrays["labels"])


def _fields_of(value: Any, prefix: str = "") -> Arrays:
    return {prefix + field.name: getattr(value, field.name) for field in fields(value)}


def _from_fields(kind: Any, arrays: Arrays, prefix: str = "") -> Any:
    return kind(*(arrays[prefix + field.name] for field in fields(kind)))
