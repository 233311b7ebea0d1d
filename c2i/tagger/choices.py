"""The features and models that go by a name, in a Tagger and in its file."""

from functools import partial
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, clone

from c2i.datasets.scenes import are_scenes
from c2i.features import Backbone, Classic, DenseSIFT, DINOv2, on_onnx
from c2i.features.base import PatchExtractor
from c2i.features.network import NetworkExtractor
from c2i.models import C2I, C2IDVWFS, I2C, LC2IL1, LC2IL1FS, LC2IL2, Annotator, Evidence, Exemplars
from c2i.tagger.by_patches import ByPatches
from c2i.tagger.by_votes import ByVotes, VectorFeatures, vector_features
from c2i_core.metric import ContextualMetric

AUTO, _BACKBONE = "auto", "hf:"
_REGIONS = 32
FEATURES: dict[str, Any] = {
    "classic": Classic,
    "dinov2": DINOv2,
    "dinov2-int8": partial(DINOv2, precision="int8"),
    "dinov2-regions": partial(DINOv2, regions=_REGIONS),
    "dinov2-int8-regions": partial(DINOv2, precision="int8", regions=_REGIONS),
    "sift": DenseSIFT,
}
MODELS: dict[str, Any] = {
    "exemplars": Exemplars,
    "evidence": Evidence,
    "lc2i-l1": LC2IL1,
    "lc2i-l1-fs": LC2IL1FS,
    "lc2i-l2": LC2IL2,
    "c2i-dvw-fs": C2IDVWFS,
    "c2i": C2I,
    "i2c": I2C,
    "cml": Annotator,
}

Method = ByPatches | ByVotes


def build_method(features: Any, model: Any, random_state: int) -> Method:
    """Return new, unfitted features and a model that suit each other, from names or estimators."""
    check_model(model)  # First, since the features may be downloaded.
    features = build_features(features)
    model = build_model(model, features, random_state)
    if isinstance(model, Annotator):
        return ByVotes(vector_features(features, model.random_state), model)
    if not isinstance(features, PatchExtractor):
        raise ValueError(f'{type(features).__name__} gives no patches, so it needs model="cml"')
    return ByPatches(features, model)


def check_features_name(name: object) -> None:
    """Raise a ValueError that lists the names of features, unless this is one."""
    is_backbone = isinstance(name, str) and name.startswith(_BACKBONE) and name != _BACKBONE
    if not (is_backbone or name in [AUTO, *FEATURES]):
        raise ValueError(
            f"features must be one of {', '.join([AUTO, *FEATURES])}, hf:NAME for a network on "
            f"the Hugging Face hub or in a folder, or an extractor such as Classic(), not {name!r}"
        )


def automatic_features(
    source: Any = None, *, device: str | None = None, weights: str | None = None
) -> str:
    """Return the name of the features that "auto" stands for.

    The synthetic scenes need no network, unless a device or weights are named. `source` is the name
    of a data set, a collection, or the photos' paths.
    """
    if device is None and weights is None and are_scenes(source):
        return "classic"
    is_on_onnx = device in (None, "cpu") and on_onnx.is_installed()
    name = "dinov2-int8-regions" if is_on_onnx else "dinov2-regions"
    if weights is None:
        try:
            FEATURES[name]().fingerprint()
        except (OSError, ImportError) as error:
            raise OSError(
                f'{error} To do without a network, give --features classic (features="classic"), '
                "which is far less accurate on objects."
            ) from error
    return name


def build_features(choice: Any) -> Any:
    if isinstance(choice, BaseEstimator):
        features = clone(choice)
    else:
        check_features_name(choice)
        name = automatic_features() if choice == AUTO else choice
        features = FEATURES[name]() if name in FEATURES else Backbone(name.removeprefix(_BACKBONE))
    if not isinstance(features, PatchExtractor | VectorFeatures):
        raise ValueError(
            f"{type(features).__name__} gives no patches, so no Tagger takes it; "
            "derive it from c2i.features.PatchExtractor"
        )
    extractor = features if isinstance(features, PatchExtractor) else features.patches
    if isinstance(extractor, NetworkExtractor) and Path(extractor.weights).is_dir():
        # Seen from elsewhere, a relative folder would pass for a name on the hub.
        extractor.weights = str(Path(extractor.weights).absolute())
    return features


def check_model(choice: Any) -> None:
    """Raise a ValueError unless this is a model that a tagger takes, or the name of one."""
    if isinstance(choice, BaseEstimator):
        if not (isinstance(choice, Annotator) or hasattr(choice, "match")):
            raise ValueError(
                f"{type(choice).__name__} cannot show its matches, so no Tagger takes it; "
                "use it through compare, or in a Pipeline"
            )
    elif not (isinstance(choice, str) and choice in [AUTO, *MODELS]):
        raise ValueError(
            f"model must be one of {', '.join([AUTO, *MODELS])}, or a configured estimator, "
            f"not {choice!r}"
        )


def build_model(choice: Any, features: Any, random_state: int) -> Any:
    """Return a new model. "auto" goes by the built `features`."""
    check_model(choice)
    if isinstance(choice, BaseEstimator):
        return clone(choice)
    if choice == AUTO:
        # Only a network's patches are telling enough for twenty of them to stand for a class.
        choice = "exemplars" if isinstance(features, NetworkExtractor) else "evidence"
    model = MODELS[choice](random_state=random_state)
    return model.set_params(metric=ContextualMetric()) if choice == "cml" else model
