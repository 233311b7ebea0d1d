"""The features and models that go by a name, in a Tagger and in its file."""

from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, clone

from c2i.features import Classic, DenseSIFT, DINOv2
from c2i.features.patches import PatchExtractor
from c2i.models import C2I, C2IDVWFS, I2C, LC2IL1, LC2IL1FS, LC2IL2, Annotator, Evidence
from c2i.tagger.by_patches import ByPatches
from c2i.tagger.by_votes import ByVotes, VectorFeatures, vector_features
from c2i_core.metric import ContextualMetric

FEATURES: dict[str, Any] = {"classic": Classic, "dinov2": DINOv2, "sift": DenseSIFT}
MODELS: dict[str, Any] = {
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
    features, model = build_features(features), build_model(model, random_state)
    if isinstance(model, Annotator):
        return ByVotes(vector_features(features, model.random_state), model)
    if not isinstance(features, PatchExtractor):
        raise ValueError(f'{type(features).__name__} gives no patches, so it needs model="cml"')
    return ByPatches(features, model)


def build_features(choice: Any) -> Any:
    features = _build(choice, FEATURES, "features")
    if not isinstance(features, PatchExtractor | VectorFeatures):
        raise ValueError(
            f"{type(features).__name__} gives no patches, so no Tagger takes it; "
            "derive it from c2i.features.PatchExtractor"
        )
    extractor = features if isinstance(features, PatchExtractor) else features.patches
    if isinstance(extractor, DINOv2) and Path(extractor.weights).is_dir():
        # Seen from elsewhere, a relative folder would pass for a name on the hub.
        extractor.weights = str(Path(extractor.weights).absolute())
    return features


def build_model(choice: Any, random_state: int) -> Any:
    model = _build(choice, MODELS, "model", random_state=random_state)
    if choice == "cml":
        model.set_params(metric=ContextualMetric())
    if not (isinstance(model, Annotator) or hasattr(model, "match")):
        raise ValueError(
            f"{type(model).__name__} cannot show its matches, so no Tagger takes it; "
            "use it through compare, or in a Pipeline"
        )
    return model


def _build(choice: Any, named: dict[str, Any], what: str, **options: Any) -> Any:
    if isinstance(choice, BaseEstimator):
        return clone(choice)
    if not isinstance(choice, str) or choice not in named:
        raise ValueError(
            f"{what} must be one of {', '.join(named)}, or a configured estimator, not {choice!r}"
        )
    return named[choice](**options)
