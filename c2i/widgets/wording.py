"""Sentences on a class that has too few photos to be learned or measured."""

from c2i.photos.collection import Collection, class_index


def training_shortage(label: str, train: Collection) -> str:
    """Say why these photos cannot teach the class, or return "" if they can."""
    column = class_index(train.classes, label)
    has, known = train.labels[:, column], train.known[:, column]
    if not has.any():
        return f"No training photo shows “{label}”, so there is nothing to learn it from."
    if not (known & ~has).any():
        return f"No training photo is known to lack “{label}”, so nothing sets it apart."
    if len(set(train.groups[has])) == 1:
        return (
            f"Only one training photo, or one group of them, shows “{label}”, and it takes two "
            "to see what they have in common."
        )
    return ""


def validation_shortage(label: str, validation: Collection) -> str:
    """Say why these photos cannot measure the class, or return "" if they can."""
    column = class_index(validation.classes, label)
    has, known = validation.labels[:, column], validation.known[:, column]
    if not has.any():
        return f"No validation photo shows “{label}”, so the class cannot be scored."
    if not (known & ~has).any():
        return f"No validation photo is known to lack “{label}”, so any ranking is perfect."
    return ""
