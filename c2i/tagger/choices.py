"""The features and models that go by a name, in a Tagger and in its file."""

from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, clone

from c2i.features import Classic, DenseSIFT, DINOv2
from c2i.features.patches import PatchExtractor
from c2i.models import C2I, C2IDVWFS, I2C, LC2IL1, LC2IL1FS, LC2IL2, Evidence
from c2i.models.patch_model import PatchModel

FEATURES: dict[str, Any] = {"classic": Classic, "dinov2": DINOv2, "sift": DenseSIFT}
MODELS: dict[str, Any] = {
    "evidence": Evidence,
    "lc2i-l1": LC2IL1,
    "lc2i-l1-fs": LC2IL1FS,
    "lc2i-l2": LC2IL2,
    "c2i-dvw-fs": C2IDVWFS,
    "c2i": C2I,
    "i2c": I2C,
}


def build_features(choice: str | PatchExtractor) -> PatchExtractor:
    features = _build(choice, FEATURES, "features")
    if not isinstance(features, PatchExtractor):
        raise ValueError(f"{type(features).__name__} gives no patches, so no Tagger takes it")
    if isinstance(features, DINOv2) and Path(features.weights).is_dir():
        # Seen from elsewhere, a relative folder would pass for a name on the hub.
        features.set_params(weights=str(Path(features.weights).absolute()))
    return features


def build_model(choice: str | PatchModel, random_state: int) -> PatchModel:
    model = _build(choice, MODELS, "model", random_state=random_state)
    if not isinstance(model, PatchModel):
        raise ValueError(
            f"{type(model).__name__} cannot show its matches, so no Tagger takes it; "
            "use it through compare, or in a Pipeline"
        )
    return model


def _build(choice: Any, named: dict[str, Any], what: str, **options: Any) -> Any:
    if isinstance(choice, BaseEstimator):
        return clone(choice)
    if not isinstance(choice, str) or choice not in named:
        raise ValueError(f"{what} must be one of {', '.join(named)}, not {choice!r}")
    return named[choice](**options)
