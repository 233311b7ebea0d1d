"""Where a tagger's kept patches lie, and where they match, measured against the masks."""

import numpy as np
import pandas as pd

from c2i.datasets import Collection
from c2i.features.patches import Patches, box_centres
from c2i.tagger import Tagger


def weight_on_object(tagger: Tagger, train: Collection, test: Collection) -> pd.DataFrame:
    """Measure, per class, the share of the weight whose patch is centred inside its mask.

    "kept patches" is measured on the training images, and "their matches" on the test images
    that show the class. "any patch" is the share of all training patches, which is what chance
    would give. Patches that count against a class are left out. A class without masks has no row.
    """
    if not train.has_regions:
        return pd.DataFrame()
    train = train[train.known.any(axis=1)]  # The images that the model numbers.
    model = tagger.model_
    inside_train = _centred_in_masks(train, tagger.features_.patches(train))
    test_patches = tagger.features_.patches(test)
    inside_test = _centred_in_masks(test, test_patches)
    rows = {}
    for label, name in enumerate(tagger.classes_):
        counts_for = model.class_patches(label).weights > 0
        kept = model.class_patches(label)[counts_for]
        if len(kept.weights) == 0 or not all(name in inside_train[i] for i in kept.images):
            continue
        share = kept.weights / kept.weights.sum()
        on_object = [
            inside_train[i][name][k] for i, k in zip(kept.images, kept.patches, strict=True)
        ]
        matched = [
            share @ inside[name][model.match(image.descriptors, label).image_patches[counts_for]]
            for image, inside in zip(test_patches, inside_test, strict=True)
            if name in inside
        ]
        rows[name] = {
            "kept patches": share @ on_object,
            "their matches": np.mean(matched) if matched else np.nan,
            "any patch": np.concatenate([i[name] for i in inside_train if name in i]).mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _centred_in_masks(photos: Collection, patches: list[Patches]) -> list[dict[str, np.ndarray]]:
    """For each image and each class marked in it, find the patches centred in its mask."""
    inside = []
    for i, image in enumerate(patches):
        x, y = box_centres(image.boxes).astype(int).T
        inside.append({name: mask[y, x] for name, mask in photos.regions(i).items()})
    return inside
