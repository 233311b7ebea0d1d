"""What the two papers claim. Each claim says that one method does better than a rival."""

from typing import NamedTuple

from c2i.experiments.paper_methods import MAIN
from c2i.experiments.published import figures_of

FIRST, SECOND = "class-to-image", "contextual metrics"
TITLES = {
    FIRST: "Wang, Gao and Chia, “Learning Class-to-Image Distance via Large Margin and L1-Norm "
    "Regularization”",
    SECOND: "Liu, Zhou, Xiang and Zheng, “Learning Contextual Metrics for Automatic Image "
    "Annotation”",
}

SMALL_C, LARGE_C = "LC2I-L1, small C", "LC2I-L1, large C"
DENSE = "Local NBNN, denser grid"
CML, NO_CONTEXT, HALF_GRAPH = "CML", "CML, λ = 0", "CML, half the graph"


class Claim(NamedTuple):
    """That `method` does better than `rival` by `measure`."""

    paper: str
    claim: str  # In our words.
    method: str
    rival: str
    measure: str  # A key of `MEASURES`.
    section: str
    words: str  # The paper's own.
    figure: str  # The paper's, for the method against the rival.


def _from_tables(
    claim: str, method: str, rival: str, measure: str, section: str, words: str
) -> Claim:
    """Return a claim of the first paper whose figures stand in its Tables 1 to 4."""
    form = {"map": "{:.3f}", "kept": "{:.2%}", "seconds_per_image": "{} s", "megabytes": "{} MB"}
    ours, theirs = (figures_of(measure, name) for name in (method, rival))
    figure = "; ".join(
        f"{form[measure].format(ours[name])} against {form[measure].format(theirs[name])} on {name}"
        for name in ours
    )
    return Claim(FIRST, claim, method, rival, measure, section, words, figure)


_BEATS_ALL = "§4.2", "the proposed method, “LC2I-L1” significantly outperforms all other methods"
_BEATS_I2C = (
    "§4.2",
    "Compared to I2C distance related methods, our learned C2I distance is able to achieve better "
    "recognition performance under the multi-label problem",
)
_CHEAPER = (
    "§4.2",
    "the computational cost of our C2I distance can be even lower than I2C distance, and the "
    "memory usage is greatly reduced",
)
_PEAK = (
    "§4.3",
    "when C is increasing, the recognition performance is first increased but then decreased",
)
_OVER_ITML = (
    "§4.4",
    "Compared with ITML, CML improves the average precision by 17.2%, the average recall by 12.1%",
)
_LEARNING_HELPS = "§4.4", "metric learning can help AIA task significantly"

CLAIMS = (
    _from_tables(
        "Class-to-image distance (C2I) is more accurate than image-to-class distance (I2C)",
        *("C2I", "I2C", "map", "Abstract"),
        "this distance performs better than I2C distance for multi-label image classification",
    ),
    _from_tables(
        "Selecting patches makes C2I more accurate",
        *("LC2I-L1-FS", "C2I", "map", "§4.2"),
        "with the feature selection to remove these irrelevant local features, the performance of "
        "C2I distance can be largely improved",
    ),
    _from_tables(
        "Weighting the selected patches is more accurate than selecting alone",
        *(MAIN, "LC2I-L1-FS", "map", "§4.2"),
        "the learned weight … also discriminates the different importance of the preserved local "
        "features … to further improve the C2I distance",
    ),
    _from_tables("LC2I-L1 is more accurate than plain C2I", MAIN, "C2I", "map", *_BEATS_ALL),
    _from_tables(
        "LC2I-L1 is more accurate than selecting by visual words",
        *(MAIN, "C2I-DVW-FS", "map", *_BEATS_ALL),
    ),
    _from_tables(
        "The L1 penalty is more accurate than an L2 penalty",
        *(MAIN, "LC2I-L2", "map", "§4.2"),
        "even using L1-norm to learn a sparser solution, the recognition performance is still "
        "better than using L2-norm",
    ),
    _from_tables("LC2I-L1 is more accurate than plain I2C", MAIN, "I2C", "map", *_BEATS_I2C),
    _from_tables("LC2I-L1 is more accurate than learned I2C", MAIN, "LI2C", "map", *_BEATS_I2C),
    _from_tables(
        "LC2I-L1 is more accurate than Local NBNN", MAIN, "Local NBNN", "map", *_BEATS_I2C
    ),
    _from_tables(
        "LC2I-L1 is more accurate than the NBNN kernel", MAIN, "NBNN kernel", "map", *_BEATS_I2C
    ),
    _from_tables("LC2I-L1 is more accurate than a bag of words", MAIN, "BoW", "map", *_BEATS_ALL),
    _from_tables(
        "Plain C2I is more accurate than selecting by visual words",
        *("C2I", "C2I-DVW-FS", "map", "§4.2"),
        "its recognition performance is even worse than the original C2I distance",
    ),
    Claim(
        FIRST,
        "LC2I-L1 stays ahead when Local NBNN gets a denser grid of patches",
        *(MAIN, DENSE, "map", "§4.2"),
        "Though … NBNN and Local NBNN may benefit from a larger feature set sampled from denser "
        "grids, their performances are still worse than our method",
        "0.352 against 0.285 on VOC 2011, with patches every 10 and every 4 pixels",
    ),
    Claim(
        FIRST,
        "On photos with a single label, I2C is more accurate than LC2I-L1",
        *("I2C", MAIN, "single_label_map", "§4.2"),
        "When more images are single-labeled, e.g. in the full VOC dataset, such large improvement "
        "is not expected. … the performance of our method is worse than I2C distance",
        "0.649, which it takes from other work, against 0.502 on five classes of all VOC 2007",
    ),
    Claim(
        FIRST,
        "Too small a C makes LC2I-L1 less accurate",
        *(MAIN, SMALL_C, "map", *_PEAK),
        "0.638 at C = 0.01 against 0.603 at C = 0.001, on MSRC",
    ),
    Claim(
        FIRST,
        "Too large a C makes LC2I-L1 less accurate",
        *(MAIN, LARGE_C, "map", *_PEAK),
        "0.638 at C = 0.01 against 0.567 at C = 10, on MSRC",
    ),
    Claim(
        FIRST,
        "A small C keeps fewer patches than a large one",
        *(SMALL_C, LARGE_C, "kept", "§4.3"),
        "With the increase of C, the size of the feature set is always increased",
        "1.73% at C = 0.001 against 20.55% at C = 10, on MSRC",
    ),
    _from_tables(
        "The L1 penalty keeps fewer patches than an L2 penalty",
        *(MAIN, "LC2I-L2", "kept", "§4.2"),
        "the sparsity of the resulting feature set learned by L1-norm is much lower than L2-norm",
    ),
    _from_tables(
        "LC2I-L1 keeps fewer patches than selecting by visual words",
        *(MAIN, "C2I-DVW-FS", "kept", "§4.2"),
        "its sparsity is not as good as our learning method",
    ),
    _from_tables(
        "LC2I-L1 scores a photo faster than plain C2I",
        *(MAIN, "C2I", "seconds_per_image", "Abstract"),
        "our method can significantly speed up the C2I distance calculation",
    ),
    _from_tables(
        "LC2I-L1 scores a photo faster than I2C", MAIN, "I2C", "seconds_per_image", *_CHEAPER
    ),
    _from_tables(
        "LC2I-L1 scores a photo faster than Local NBNN",
        *(MAIN, "Local NBNN", "seconds_per_image", "§4.2"),
        "Even compared to Local NBNN, … our method still needs less running time for distance "
        "calculation",
    ),
    _from_tables(
        "I2C scores a photo faster than plain C2I",
        *("I2C", "C2I", "seconds_per_image", "§4.2"),
        "Compared to I2C distance, the original C2I distance needs much more expensive "
        "computational cost",
    ),
    _from_tables("LC2I-L1 needs less memory than plain C2I", MAIN, "C2I", "megabytes", *_CHEAPER),
    Claim(
        SECOND,
        "CML tags better than Euclidean distance",
        *(CML, "Euclidean", "f1", *_LEARNING_HELPS),
        "0.380 for CML on Corel, and shows Euclidean distance only in a chart",
    ),
    Claim(
        SECOND,
        "ITML tags better than Euclidean distance",
        *("ITML", "Euclidean", "f1", *_LEARNING_HELPS),
        "no numbers for this, but only a chart",
    ),
    Claim(
        SECOND,
        "CML tags better than ITML",
        *(CML, "ITML", "f1", "Abstract"),
        "our approach outperforms the start-of-the-art DML algorithms",
        "8.8% more F1 on TRECVID",
    ),
    Claim(
        SECOND,
        "More of CML's tags are right than of ITML's",
        *(CML, "ITML", "precision", *_OVER_ITML),
        "17.2% more precision on Corel",
    ),
    Claim(
        SECOND,
        "CML finds more of the labels than ITML, as it did on Corel",
        *(CML, "ITML", "recall", *_OVER_ITML),
        "12.1% more recall on Corel, but less on TRECVID",
    ),
    Claim(
        SECOND,
        "Context makes CML tag better",
        *(CML, NO_CONTEXT, "f1", "§4.4"),
        "with context constrains the AIA performance are improved on both data sets",
        "0.380 against 0.373 on Corel; 0.420 against 0.381 on TRECVID",
    ),
    Claim(
        SECOND,
        "Context helps more when a class has more neighbours",
        *(CML, HALF_GRAPH, "f1", "§4.4"),
        "more contextual constrains taking part in the procedure of metric learning … resulting "
        "better performance",
        "a gain of 0.039 with 10.84 neighbours on TRECVID, against 0.007 with 4.97 on Corel",
    ),
    Claim(
        SECOND,
        "CML is faster to learn than ITML",
        *(CML, "ITML", "learning_seconds", "§4.4"),
        "our closed-from solution needs only 47 seconds on Pentium 4 computer platform, whereas "
        "ITML needs more than 1 hour",
        "47 s against over 3600 s on Corel",
    ),
)
