"""Estimators that score images for each class, and the baseline metric."""

from c2i_core.models.annotator import Annotator
from c2i_core.models.c2i import C2I
from c2i_core.models.i2c import I2C
from c2i_core.models.itml import ITML
from c2i_core.models.lc2i import LC2IL1, LC2IL1FS

__all__ = ["C2I", "I2C", "ITML", "LC2IL1", "LC2IL1FS", "Annotator"]
