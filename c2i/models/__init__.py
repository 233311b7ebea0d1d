"""Estimators that score images for each class."""

from c2i.models.annotator import Annotator
from c2i.models.bag_of_words import BagOfWords
from c2i.models.base import EmptyClassWarning
from c2i.models.c2i import C2I
from c2i.models.dvw import C2IDVWFS
from c2i.models.evidence import Evidence
from c2i.models.exemplars import Exemplars
from c2i.models.i2c import I2C
from c2i.models.kernel_ridge import KernelRidgeAnnotator
from c2i.models.lc2i import LC2IL1, LC2IL1FS
from c2i.models.lc2i_l2 import LC2IL2
from c2i.models.li2c import LI2C
from c2i.models.local_nbnn import LocalNBNN
from c2i.models.logistic_probe import LogisticProbe
from c2i.models.nbnn_kernel import NBNNKernel
from c2i.models.patch_probe import PatchProbe
from c2i.models.tuned_annotator import TunedAnnotator

__all__ = [
    "C2I",
    "C2IDVWFS",
    "I2C",
    "LC2IL1",
    "LC2IL1FS",
    "LC2IL2",
    "LI2C",
    "Annotator",
    "BagOfWords",
    "EmptyClassWarning",
    "Evidence",
    "Exemplars",
    "KernelRidgeAnnotator",
    "LocalNBNN",
    "LogisticProbe",
    "NBNNKernel",
    "PatchProbe",
    "TunedAnnotator",
]
