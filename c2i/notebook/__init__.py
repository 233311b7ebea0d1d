"""What the notebooks share: their parameters, their examples, and sentences and tables."""

from c2i.experiments.weights import class_input
from c2i.markup.text import bullets, say, table
from c2i.notebook import annotation_text, tagger_text
from c2i.notebook.equalities import assert_equal
from c2i.notebook.examples import (
    basis,
    describe,
    example_class,
    example_folders,
    example_photo,
    kept_example_folders,
    saved_in,
    watermarked_cats,
    watermarked_scenes,
)
from c2i.notebook.labels import OneClass, each_class, fitted, label_options, one_class
from c2i.notebook.parameters import Settings, check_parameters, checked_settings
from c2i.runtime.files import unused_name
from c2i.tagger.configuring import check_before_training, configured_features

__all__ = [
    "OneClass",
    "Settings",
    "annotation_text",
    "assert_equal",
    "basis",
    "bullets",
    "check_before_training",
    "check_parameters",
    "checked_settings",
    "class_input",
    "configured_features",
    "describe",
    "each_class",
    "example_class",
    "example_folders",
    "example_photo",
    "fitted",
    "kept_example_folders",
    "label_options",
    "one_class",
    "saved_in",
    "say",
    "table",
    "tagger_text",
    "unused_name",
    "watermarked_cats",
    "watermarked_scenes",
]
