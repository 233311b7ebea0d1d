# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 5. The paper's tables
#
# The class-to-image paper sets LC2I-L1 against nine other methods, and finds it the most accurate,
# the fastest and the smallest. Does that hold when every rival gets the same descriptors and the
# same tuning? This notebook reruns Tables 1 to 5.
#
# The defaults give a quick look at synthetic images. `make reproduce` runs the notebook in full on
# the paper's three data sets, and `docs/class-to-image-results.md` has what it found.

# %% tags=["parameters"]
source = "scenes"  # Or "msrc", "voc2007", "voc2011", "mirflickr", or a folder of photos.
labels = None  # For a folder: its file of labels. For "mirflickr": "tags" takes the user tags.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
n_splits = 1  # None takes the paper's number: 10 for MSRC, and otherwise 5.
step = 20  # Pixels between patches, for all methods alike. The paper has 10.
sweep = True  # Whether to run Table 5.
out = None  # A folder for the results. A run that was stopped goes on from what it finds there.
random_state = 0

# %%
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from IPython.display import display

from c2i import compare
from c2i.datasets.named import open_source
from c2i.experiments import paper_methods, published
from c2i.experiments.protocols import paper_protocol
from c2i.models.base import EmptyClassWarning
from c2i.notebook.examples import describe
from c2i.notebook.settings import check_parameters
from c2i.notebook.text import bullets, say, table
from c2i.plots import paper_charts, paper_tables

check_parameters(globals())

# %% [markdown]
# ## The protocol
#
# MSRC is cut into ten folds. From VOC and MIRFlickr the paper draws about 100 images per class,
# and halves them five times. Every split here is seeded, balances the labels, and keeps copies of
# an image on one side.

# %%
protocol = paper_protocol(
    open_source(source, labels, group_by=group_by, gap=gap), n_splits, random_state
)
photos = protocol.photos
bags = paper_methods.matched_bags(protocol, step)
paper_set = published.PAPER_SETS.get(photos.dataset, "MSRC")
paper = published.tables_1_to_4(paper_set)
say(
    describe(photos),
    f"The protocol is {protocol.description}, and an image has {np.mean([*map(len, bags)]):.0f}",
    f"patches on average. The paper's figures below are those for {paper_set}.",
    ""
    if published.is_the_papers(photos)
    else "Its images or labels differ, so compare only ranks.",
)

# %% [markdown]
# ## The methods
#
# | Method | Scores an image by |
# |---|---|
# | C2I, I2C | The plain distances of notebook 1 |
# | LC2I-L1, LC2I-L1-FS | The kept patches of notebook 2, with and without their weights |
# | LC2I-L2 | The same large-margin weights, under an L2 penalty |
# | C2I-DVW-FS | C2I over the patches of each class's most exclusive visual words |
# | LI2C | I2C with a learned weight per training patch |
# | Local NBNN | Each patch's votes for the classes among its nearest training patches |
# | NBNN kernel | SVMs on its I2C distances to all classes |
# | BoW | SVMs on its histogram of 1000 visual words |
#
# Three more rows, marked *relative*, are not in the paper. They measure an image's score for a
# class against its scores for the others, which costs nothing.

# %%
scratch = TemporaryDirectory()
folder = Path(out or scratch.name).expanduser()
shared = {"cv": protocol.splits, "groups": photos.groups, "known": photos.known}
shared |= {"classes": photos.classes, "resume": folder / "parts"}
result = compare(paper_methods.table_1(random_state), bags, photos.labels, costs=True, **shared)

# %% [markdown]
# Each method that has a setting tried four values of it on the same three folds of its training
# images. No test image had a say. LC2I-L1-FS takes LC2I-L1's choice, so that the two differ only in
# the weights.

# %% tags=["nbval-ignore-output"]
table(paper_tables.chosen_settings(result.runs).to_frame("Chosen, and on how many splits"), "")

# %% [markdown]
# ## Table 1: accuracy
#
# All methods meet the same splits, so their differences are measured split by split. A difference
# whose interval includes 0 may be chance. With one split the interval comes from resampling its
# test images; with more, from the spread across them, which the table then shows too.

# %%
table(paper_tables.accuracy(result, paper), "")

# %% tags=["nbval-ignore-output"]
figures = {"table-1": paper_charts.accuracy(result, paper, paper_set)}
display(figures["table-1"])
bullets(paper_tables.standings(result), if_none="")

# %% [markdown]
# ## Tables 2 to 4: sparsity, time and memory
#
# Time is that of matching one test image with all classes, on one core and with no cached
# distances. Memory is the size of the fitted model. The paper's times come from an older processor
# and approximate search, so compare the ratios between methods.

# %% tags=["nbval-ignore-output"]
table(paper_tables.beside_paper(result.runs, paper, ["kept", "seconds_per_image", "megabytes"]), "")

# %% tags=["nbval-ignore-output"]
figures["tables-2-to-4"] = paper_charts.costs(result, paper, paper_set)
display(figures["tables-2-to-4"])
faster, smaller = paper_tables.savings(result.runs)
say(f"LC2I-L1 is {faster:.0f}× faster than C2I, and {smaller:.0f}× smaller.")

# %% [markdown]
# ## Table 5: the influence of C
#
# In the paper, accuracy peaks at C = 0.01 while the number of kept patches goes on rising. These
# are test scores, shown to check that claim; Table 1 does not take its C from them. An absolute C
# means less on fewer images, and the smallest may keep no patch at all.

# %%
swept = None
if sweep:
    with warnings.catch_warnings(action="ignore", category=EmptyClassWarning):
        swept = compare(paper_methods.table_5(), bags, photos.labels, **shared)
    figures["table-5"] = paper_charts.sweep(swept)
    display(table(paper_tables.sweep(swept.runs), ""), figures["table-5"])

# %% [markdown]
# ## Your own estimator, descriptors and splits
#
# `compare` takes anything with `fit` and `decision_function`, any array per image, and any pairs
# of training and test indices.

# %%
from sklearn.base import BaseEstimator
from sklearn.model_selection import GroupShuffleSplit

from c2i.features import DenseSIFT
from c2i.models import BagOfWords


class NearestMean(BaseEstimator):
    """Scores an image's mean patch along the line from a class's other images to its own."""

    def fit(self, bags: list, labels: np.ndarray, known: np.ndarray) -> "NearestMean":
        means = np.array([bag.mean(axis=0) for bag in bags])
        own, others = (y / np.maximum(y.sum(axis=0), 1) for y in (labels, known & ~labels))
        self.directions_ = means.T @ (own - others)
        return self

    def decision_function(self, bags: list) -> np.ndarray:
        return np.array([bag.mean(axis=0) for bag in bags]) @ self.directions_


root_sift = [np.sqrt(bag) for bag in DenseSIFT(step=20, bin_size=8).transform(photos)]
mine = compare(
    {"BoW": BagOfWords(n_words=200), "Nearest mean": NearestMean()},
    root_sift,
    photos.labels,
    cv=GroupShuffleSplit(4, test_size=0.25, random_state=random_state),
    groups=photos.groups,
    known=photos.known,
)
table(mine.summary[["map", "map_sd"]].join(mine.gains("BoW")))

# %% [markdown]
# ## Files for a paper
#
# `export` writes any comparison's per-image scores, splits and summary, with a fingerprint of the
# data and the versions used. The tables above go out as CSV and LaTeX, and the charts as PDF and
# SVG. Set `out` to keep them.

# %%
result.export(folder / "comparison", image_names=photos.paths)
if swept:
    swept.export(folder / "sweep", baseline="0.01", image_names=photos.paths)
paper_tables.export(folder / "tables", result, paper, swept, figures)
bullets(
    (
        f"{part}/: " + ", ".join(sorted(file.name for file in (folder / part).iterdir()))
        for part in ("comparison", "tables")
    ),
    if_none="",
)

# %% [markdown]
# ## Summary
#
# - A method's rank depends on the care that its rivals get. Here each has the same descriptors,
#   splits and search.
# - Paired intervals say which differences are more than the luck of a split.
# - L1 selection makes C2I small and fast whatever its accuracy: a test image meets only the few
#   patches that were kept.
# - The synthetic scenes show how the comparison works, not how it ends. For the verdict on real
#   images, see `docs/class-to-image-results.md`.
