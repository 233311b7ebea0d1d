"""The means that the class-to-image paper reports, under the columns of `Comparison.runs`."""

import pandas as pd

from c2i.datasets.mirflickr import TAGGED_NAME
from c2i.photos.collection import Collection

__all__ = ["is_the_papers", "paper_set_of", "tables_1_to_4"]

# The paper's set that each of ours stands for.
PAPER_SETS = {
    "msrc": "MSRC",
    "voc2007": "VOC 2011",
    "voc2011": "VOC 2011",
    "mirflickr": "MIRFlickr",
}

_SETS = "MSRC", "VOC 2011", "MIRFlickr"
# Tables 1 to 4, for those sets.
_TABLES = {
    "map": {
        "LC2I-L1": (0.6379, 0.3522, 0.2561),
        "LC2I-L1-FS": (0.5679, 0.3238, 0.2306),
        "C2I": (0.3438, 0.2180, 0.1591),
        "C2I-DVW-FS": (0.3387, 0.2035, 0.1534),
        "LC2I-L2": (0.5864, 0.3016, 0.2078),
        "I2C": (0.3549, 0.1508, 0.1548),
        "LI2C": (0.5231, 0.1690, 0.1619),
        "Local NBNN": (0.6019, 0.2669, 0.1979),
        "NBNN kernel": (0.6054, 0.2693, 0.1782),
        "BoW": (0.6110, 0.3096, 0.2299),
    },
    "kept": {
        "LC2I-L1": (0.0335, 0.0026, 0.0031),
        "LC2I-L2": (0.1250, 0.0586, 0.0158),
        "C2I-DVW-FS": (0.1845, 0.1620, 0.1685),
        "C2I": (1, 1, 1),
        "I2C": (1, 1, 1),
    },
    "seconds_per_image": {
        "LC2I-L1": (0.61, 0.63, 0.61),
        "LC2I-L2": (3.02, 5.64, 1.86),
        "C2I-DVW-FS": (9.12, 21.08, 22.20),
        "C2I": (51.95, 132.88, 129.72),
        "I2C": (5.08, 7.44, 14.29),
        "Local NBNN": (1.18, 3.04, 3.57),
    },
    "megabytes": {
        "LC2I-L1": (5.91, 6.12, 5.38),
        "LC2I-L2": (31.19, 65.38, 20.34),
        "C2I-DVW-FS": (101.88, 240.25, 254.08),
        "C2I": (547.88, 1508.94, 1512.23),
        "I2C": (547.88, 1508.94, 1512.23),
    },
}


def paper_set_of(photos: Collection) -> str | None:
    """Return the name of the paper's set that these photos are or stand in for, if there is one."""
    return PAPER_SETS.get(photos.dataset or "")


def is_the_papers(photos: Collection) -> bool:
    """Return whether these are the paper's own images and labels, and not a stand-in for them."""
    return photos.dataset in ("msrc", "voc2011") or photos.name == TAGGED_NAME


def figures_of(measure: str, method: str) -> dict[str, float]:
    """Return the paper's figure for each of its sets."""
    return dict(zip(_SETS, _TABLES[measure][method], strict=True))


def tables_1_to_4(paper_set: str) -> pd.DataFrame:
    """Return the paper's figures for one set: methods × measures, with NaN where it has none."""
    place = _SETS.index(paper_set)
    return pd.DataFrame(
        {
            measure: {name: row[place] for name, row in rows.items()}
            for measure, rows in _TABLES.items()
        }
    )


def table_5() -> pd.DataFrame:
    """Return the paper's sweep of C on MSRC: values of C × measures."""
    values = {
        "map": [0.6027, 0.6379, 0.6054, 0.5727, 0.5669],
        "kept": [0.0173, 0.0335, 0.0871, 0.1497, 0.2055],
    }
    return pd.DataFrame(values, ["0.001", "0.01", "0.1", "1", "10"])
