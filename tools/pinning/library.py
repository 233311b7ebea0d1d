"""A reviewed folder: answers of every kind, and tags in sidecars and in a photo. Needs exiftool."""

import subprocess
from pathlib import Path
from typing import Any

from PIL import Image

from c2i import Review, load_dataset
from c2i.features import Classic

_PHOTOS, _SIZE, _TAGS = 20, (80, 60), ("cat", "grass")


def write_library() -> dict[str, Any]:
    """Write library/, and return what its review says. Its photos are PNG, to decode exactly."""
    scenes, folder = load_dataset("scenes", n_images=_PHOTOS), Path("library")
    folder.mkdir()
    names = [f"{i:02}.png" for i in range(_PHOTOS)]
    for scene, name in zip(scenes.paths, names, strict=True):
        with Image.open(scene) as picture:
            picture.resize(_SIZE).save(folder / name)
    cat, grass = (
        dict(zip(names, scenes.labels[:, scenes.classes.index(tag)].tolist(), strict=True))
        for tag in _TAGS
    )
    cats, lawns = ([name for name in names if truth[name]] for truth in (cat, grass))
    own = ["-XMP:Rating=4", "-XMP:Title=Mine", "-XMP:Subject=Paris"]
    _exiftool(*own, "-XMP:HierarchicalSubject=Places|Paris", folder / cats[0])
    _exiftool("-XMP:Subject=grass", (folder / lawns[-1]).with_suffix(".xmp"))

    review = Review(folder, features=Classic(step=24))
    review.answer("cat", {cats[0]: True}, points={cats[0]: (40, 30)})
    review.answer("cat", {name: cat[name] for name in names[:12] if name != cats[0]})
    review.answer("cat", {names[11]: None})
    review.strike(review.tagger(["cat"]).kept_patches("cat")[-1])
    review.use_keywords("grass")
    review.answer("grass", {name: grass[name] for name in names[:6]})
    review.set_threshold("grass", 0.2)
    review.answer("grass", {path: grass[path.name] for path in review.check("grass", 2)})
    review.write_tags()
    # The owner removes a machine tag, which the next run notes.
    tagged = next(f for f in sorted(folder.glob("*.xmp")) if b"c2i|grass" in f.read_bytes())
    _exiftool("-Subject-=grass", "-HierarchicalSubject-=c2i|grass", "-TagsList-=c2i/grass", tagged)
    review.write_tags(embed=True)
    for lock in folder.glob(".*.lock"):
        lock.unlink()
    return said_by(review) | {"rated": cats[0], "removed from": tagged.name}


def said_by(review: Review) -> dict[str, Any]:
    """What a review has been told, as plain data."""
    return {
        tag: {
            "answers": {path.name: said for path, said in review.answers(tag).items()},
            "points": {path.name: list(point) for path, point in review.points(tag).items()},
            "threshold": review.threshold(tag),
            "strikes": len(review.tagger([tag]).strikes_),
        }
        for tag in review.tags
    }


def _exiftool(*arguments: str | Path) -> None:
    subprocess.run(["exiftool", "-quiet", "-overwrite_original", *arguments], check=True)
