"""Building a tagger from the parameters of a notebook or a command."""

from pathlib import Path
from typing import Any

from c2i.features import Backbone
from c2i.features.base import PatchExtractor
from c2i.photos.collection import Collection, class_index, labelled
from c2i.photos.decoding import PathLike
from c2i.photos.listing import walk
from c2i.tagger import Tagger, check_destination
from c2i.tagger.choices import AUTO, automatic_features, build_features, build_model, check_model
from c2i.tagger.tagging import refuse_to_overwrite


def features_name(name: str, options: dict[str, Any], source: Any = None) -> str:
    """Return the name itself, or for "auto" the one that it stands for with these options.

    `source` is the photos, or the name of their data set.
    """
    if name != AUTO:
        return name
    return automatic_features(source, device=options.get("device"), weights=options.get("weights"))


def configured_features(name: str, options: dict[str, Any], source: Any = None) -> PatchExtractor:
    """Return the named extractor with these options. None leaves one at its default.

    On the synthetic scenes as `source`, "auto" means "classic".
    """
    extractor = build_features(features_name(name, options, source))
    given = {name: value for name, value in options.items() if value is not None}
    if foreign := [name for name in given if name not in extractor.get_params()]:
        raise ValueError(f"{foreign[0]} needs the features dinov2, or another network's")
    if isinstance(extractor, Backbone) and "weights" in given:
        raise ValueError(f"{name} names its weights already: write hf:{given['weights']} for those")
    return extractor.set_params(**given)


def configured_tagger(
    features: str, model: str, options: dict[str, Any], seed: int = 0, source: Any = None
) -> Tagger:
    """Return an unfitted tagger. `options` are the extractor's."""
    check_model(model)  # First, since the features may be downloaded.
    extractor = configured_features(features, options, source)
    return Tagger(features=extractor, model=build_model(model, extractor, seed))


def check_before_training(
    photos: Collection, *, label: str | None, new_photos: PathLike | None, out: Path
) -> None:
    """Raise now if the class or the new photos do not exist, or `out` cannot take the results."""
    labelled(photos)
    if label is not None:
        class_index(photos.classes, label)
    if new_photos and not Path(new_photos).expanduser().exists():
        raise FileNotFoundError(f"new_photos: there is no folder {Path(new_photos).absolute()}")
    if new_photos and (place := Path(new_photos).expanduser()).is_dir():
        if all(why for _, why in walk(place)):
            raise ValueError(f"new_photos: there is no photo in {place.absolute()}")
        refuse_to_overwrite(out / "predicted.csv")
    check_destination(out / "model.c2i")
