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
# **Does LC2I-L1 beat its rivals when all get the same descriptors and the same tuning?** The
# class-to-image paper sets it against nine other methods, and finds it the most accurate, the
# fastest and the smallest. This notebook reruns Tables 1 to 5.
#
# The defaults give a quick look at synthetic images. Use this notebook to see how the tables are
# made, and to add methods of your own. For a verdict on each claim, run
# [the claims notebook](claims.ipynb).

# %% [markdown]
# ## A toy
#
# Accuracy is measured on rankings. Here are six test images, placed by their scores from two
# methods. Method A ranks them from right to left, and method B from top to bottom.

# %%
import numpy as np

from c2i.plots import toys

toy_scores = np.array([[6, 2], [5, 6], [3, 5], [4, 1], [2, 3], [1, 4]])
toy_has_class = np.array([True, True, True, False, False, False])
toy_methods = {"Ranks by method A": lambda s: 7 - s[:, 0], "By method B": lambda s: 7 - s[:, 1]}
toys.scores(toy_scores, toy_has_class, toy_methods, ("score from A", "score from B"))

# %% [markdown]
# Cut a ranking below some image. The **precision** there is the share of the images above the cut
# that have the class. **Average precision** (AP) is its mean over the cuts just below the class's
# own images. As in Pascal VOC, each takes the best precision at that cut or any lower one.
#
# A ranks the class's images 1, 2 and 4, so its AP is the mean of 1/1, 2/2 and 3/4. For B the last
# is 3/5. One image decides between the two, which is why the tables below come with intervals.


# %%
def ap_by_hand(has_class: np.ndarray, scores: np.ndarray) -> float:
    precision = np.array([has_class[scores >= cut].mean() for cut in scores])
    return np.mean([precision[scores <= cut].max() for cut in scores[has_class]])


for name, scores in zip("AB", toy_scores.T, strict=True):
    print(f"AP of {name}: {ap_by_hand(toy_has_class, scores):.3f}")

# %% [markdown]
# ## The protocol
#
# MSRC is cut into ten folds. From VOC and MIRFlickr the paper draws about 100 images per class,
# and makes five random 50/50 splits. Every split here is seeded, balances the labels, and keeps
# copies of an image on one side.
#
# For descriptors of your own, save them with their labels, as in
# `np.savez("mine.npz", *bags, labels=labels, classes=names)`, and make that file the `source`.

# %% tags=["parameters"]
source = "scenes"  # Or "msrc", "voc2011", "mirflickr", a folder of photos, or a .npz file.
labels = None  # For a folder: its file of labels. For "mirflickr": "tags" takes the user tags.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
features = "sift"  # The paper's. Or "auto" for the tagger's, "dinov2", "classic" or "hf:NAME".
n_splits = 1  # None takes the paper's number: 10 for MSRC, and otherwise 5.
step = 20  # Pixels between patches, for "sift" and "classic". The paper has 10.
sweep = True  # Whether to run Table 5.
out = None  # A folder for the results. A run that was stopped goes on from what it finds there.

# How to read the labels, where that is not plain.
image_column = None
tags_column = None
separator = None  # What separates the tags in a cell.
classes = None  # The only classes to keep.
missing = None  # "unknown" or "absent": what it means if the labels say nothing.

random_state = 0

# %%
from c2i.notebook.parameters import checked_parameters, origin_of

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "origin features n_splits step sweep out random_state"
globals().update(checked_parameters(globals(), parameters))

# %%
from c2i.datasets import open_source
from c2i.experiments import missing_classes, paper_methods, paper_protocol, published
from c2i.notebook import basis, describe, say

protocol = paper_protocol(open_source(**origin_of(globals()), or_bags=True), n_splits, random_state)
photos = protocol.photos
bags, about = paper_methods.matched_bags(protocol, step, features), basis(photos, features, step)
gaps = [missing_classes(photos[train], photos[test]) for train, test in protocol.splits]
say(
    describe(photos),
    f"The protocol is {protocol.description}.",
    f"An image has {np.mean([len(bag) for bag in bags]):.0f} patches on average.",
    f"The features are {about.features}.",
    *(f"Split {number}: {' '.join(gap)}" for number, gap in enumerate(gaps) if gap),
)

# %% [markdown]
# Scores on different images cannot be compared, so the paper's figures stand beside ours only on
# its own data sets.

# %%
paper_set = published.paper_set_of(photos) if features == "sift" else None
paper = published.tables_1_to_4(paper_set) if paper_set else None
if paper_set is None:
    note = "The paper did not use these images and features, so its figures are not shown."
elif published.is_the_papers(photos):
    note = f"The paper's figures below are those for {paper_set}."
else:
    note = f"The paper's figures are for {paper_set}. Our images or labels differ: compare ranks."
say(note)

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
methods = paper_methods.table_1(random_state)

# %% [markdown]
# ## Your own methods
#
# Whatever you add to `methods` goes into every table, chart and file below. It needs `fit`, and
# `decision_function` or `predict_proba` with a column per class. Where some labels are unknown,
# `fit` must also take `known`, so that it does not mistake them for absent.

# %%
from sklearn.base import BaseEstimator


class NearestMean(BaseEstimator):
    """Scores an image's mean patch along the line from a class's other images to its own."""

    def fit(self, bags: list, labels: np.ndarray, known: np.ndarray) -> "NearestMean":
        means = np.array([bag.mean(axis=0) for bag in bags])
        own, others = (y / np.maximum(y.sum(axis=0), 1) for y in (labels, known & ~labels))
        self.directions_ = means.T @ (own - others)
        return self

    def decision_function(self, bags: list) -> np.ndarray:
        return np.array([bag.mean(axis=0) for bag in bags]) @ self.directions_


methods["Nearest mean"] = NearestMean()

# %% [markdown]
# An ordinary scikit-learn classifier wants one vector per image, so a pipeline first **pools** the
# patches. This one takes a quantile of each dimension: 0.5 is the median, and 1 the maximum. A grid
# search chooses the quantile and the classifier's penalty, on folds of the training images.

# %%
import warnings

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from c2i_core.scoring import mean_average_precision


def pool(bags: list, quantile: float = 0.5) -> np.ndarray:
    return np.array([np.quantile(bag, quantile, axis=0) for bag in bags])


def map_of(model: Pipeline, bags: list, labels: np.ndarray) -> float:
    return mean_average_precision(labels, model.decision_function(bags))


pipeline = Pipeline(
    [
        ("pool", FunctionTransformer(pool)),
        ("scale", StandardScaler()),
        ("classify", OneVsRestClassifier(LogisticRegression(max_iter=1000))),
    ]
)
grid = {
    "pool__kw_args": [{"quantile": 0.5}, {"quantile": 1}],
    "classify__estimator__C": [0.01, 0.1],
}
# This warning gives the number of a class that a fold lacks, which does no harm.
warnings.filterwarnings("ignore", "Label .* is present in all training examples")
if photos.known.all():
    methods["Pooled, logistic"] = GridSearchCV(pipeline, grid, scoring=map_of, cv=GroupKFold(3))
else:
    print("The pipeline is left out: some labels are unknown, and its fit takes no `known`.")

# %% [markdown]
# ## The comparison
#
# `compare` fits a fresh copy of each method on each split's training images, and keeps its scores
# for the test images.

# %%
from pathlib import Path

from c2i import compare
from c2i.notebook import label_options

about_photos = label_options(photos) | {"source": about.source, "features": about.features}
shared = {"cv": protocol.splits, "resume": Path(out, "parts") if out else None, **about_photos}
result = compare(methods, bags, photos.labels, costs=True, **shared)

# %% [markdown]
# Each of the paper's methods that has a setting tried four values of it, on the same three folds of
# the training images. No test image had a say. LC2I-L1-FS takes LC2I-L1's choice, so that the two
# differ only in the weights.

# %% tags=["nbval-ignore-output"]
from c2i.notebook import table
from c2i.plots import paper_charts, paper_tables

chosen = paper_tables.chosen_settings(result.runs)
table(chosen.to_frame("Chosen, and on how many splits"), "", about.caption)

# %% [markdown]
# ## MAP, by hand
#
# **MAP** is the toy's AP, averaged over the classes that have a test image, and then over splits.

# %%
from c2i.notebook import assert_equal, each_class


def map_by_hand(method: str, split: int) -> float:
    scores = result.scores.loc[method, split].to_numpy()  # Test images × classes.
    tested = (one for one in each_class(photos[protocol.splits[split][1]]) if one.relevant.any())
    return np.mean([ap_by_hand(one.relevant, scores[one.rows, one.column]) for one in tested])


splits = range(len(protocol.splits))
by_hand = [np.mean([map_by_hand(method, split) for split in splits]) for method in methods]
assert_equal("equal to every MAP of Table 1", by_hand, result.summary["map"])

# %% [markdown]
# ## Table 1: accuracy
#
# All methods meet the same splits, so their differences are measured split by split. A difference
# whose interval includes 0 may be chance. With one split the interval comes from resampling its
# test images; with more, from the spread across them, which the table then shows too.

# %%
table(paper_tables.accuracy(result, paper), "", about.caption)

# %% tags=["nbval-ignore-output"]
from IPython.display import display

from c2i.notebook import bullets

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
costs = paper_tables.beside_paper(result.runs, paper, ["kept", "seconds_per_image", "megabytes"])
table(costs, "", about.caption)

# %% tags=["nbval-ignore-output"]
figures["tables-2-to-4"] = paper_charts.costs(result, paper, paper_set)
display(figures["tables-2-to-4"])
if "LC2I-L1" in methods and "C2I" in methods:
    faster, smaller = paper_tables.savings(result.runs)
    display(say(f"LC2I-L1 is {faster:.0f}× faster than C2I, and {smaller:.0f}× smaller."))

# %% [markdown]
# ## Table 5: the influence of C
#
# In the paper, accuracy peaks at C = 0.01 while the number of kept patches goes on rising. These
# are test scores, shown to check that claim; Table 1 does not take its C from them. An absolute C
# means less on fewer images, and the smallest may keep no patch at all. The paper has this table
# only for SIFT on MSRC. With other features, all five values may lie far above the critical C.

# %%
from c2i.models import LC2IL1, BagOfWords, EmptyClassWarning

swept, on_msrc = None, paper_set == "MSRC"
if sweep:
    with warnings.catch_warnings(action="ignore", category=EmptyClassWarning):
        swept = compare(paper_methods.table_5(), bags, photos.labels, **shared)
    figures["table-5"] = paper_charts.sweep(swept, with_paper=on_msrc)
    cells = paper_tables.sweep(swept.runs, with_paper=on_msrc)
    display(table(cells, "", about.caption), figures["table-5"])

# %% [markdown]
# ## Your own ideas and splits
#
# Eq. 3 adds up *squared* distances, so one bad match can outweigh many good ones.
# `distance_transform` puts any function of them in their place, and keeps the search for C, the
# cached distances and the explanations. `compare` takes any array per image, and any scikit-learn
# splitter or pairs of training and test indices.

# %%
from sklearn.model_selection import GroupShuffleSplit

mine = compare(
    {"LC2I-L1": LC2IL1(), "Plain distances": LC2IL1(distance_transform=np.sqrt)},
    bags,
    photos.labels,
    cv=GroupShuffleSplit(1, test_size=0.25, random_state=random_state),
    **about_photos,
)
table(mine.summary[["map"]].join(mine.gains("LC2I-L1")), caption=about.caption)

# %% [markdown]
# ## A sweep of any parameter
#
# Each value is tried with several seeds. A method that lacks the parameter is fitted only once for
# each seed, and shows as a level line. These too are test scores, so do not choose a value by them.

# %%
from c2i.experiments import sweep as sweep_parameter
from c2i.plots import sweeps

by_words = None
if sweep:
    rivals = {"BoW": BagOfWords(), "Nearest mean": NearestMean()}
    by_words = sweep_parameter(rivals, "n_words", [10, 30, 100], bags, photos.labels, **shared)
    display(sweeps.figure(by_words))

# %% [markdown]
# ## Files for a paper
#
# `export` writes any comparison's per-image scores, splits and summary, with the names of the data
# and the features, and the versions used. The tables above go out as CSV and LaTeX, and the charts
# as PDF and SVG.

# %%
from c2i.notebook import saved_in

folder = Path(out).expanduser() if out else None
if folder:
    result.export(folder / "comparison", image_names=photos.paths)
    mine.export(folder / "own-ideas", image_names=photos.paths)
    paper_tables.export(folder / "tables", result, paper, swept, figures, sweep_with_paper=on_msrc)
if folder and sweep:
    swept.export(folder / "sweep", baseline="0.01", image_names=photos.paths)
    sweeps.export(by_words, folder / "n_words")
say(saved_in(folder))

# %% [markdown]
# ## Summary
#
# - A method's rank depends on the care that its rivals get. Here each has the same descriptors,
#   splits and search.
# - Paired intervals say which differences are more than the luck of a split.
# - L1 selection makes C2I small and fast whatever its accuracy: a test image meets only the few
#   patches that were kept.
# - The synthetic scenes show how the comparison works, not how it ends. For real images, see
#   [the class-to-image results](../docs/class-to-image-results.md).

# %% [markdown]
# ## Exercises
#
# Edit a cell and run it again, or add one. Each solution runs in a new cell below the lesson, and
# its assertions hold for the default parameters.

# %% [markdown]
# **1.** Add a pipeline of `FunctionTransformer(pool)` and scikit-learn's `RandomForestClassifier`
# to `methods`, and run the cells from the comparison on. Does it beat the nearest mean?
#
# <details><summary>Solution</summary>
#
# Not measurably. Both see only one pooled vector per image, in which a small object is lost.
#
# ```python
# from sklearn.ensemble import RandomForestClassifier
# from sklearn.pipeline import make_pipeline
#
# forest = make_pipeline(FunctionTransformer(pool), RandomForestClassifier(random_state=0))
# pair = compare({"Nearest mean": NearestMean(), "Forest": forest}, bags, photos.labels, **shared)
# gain, low, high = pair.gains("Nearest mean").loc["Forest"]
# print(f"MAP differs by {gain:+.3f} ({low:+.3f} to {high:+.3f})")
# assert low < 0 < high
# ```
#
# </details>

# %% [markdown]
# **2.** scikit-learn's `average_precision_score` takes the precision at each cut, and not the best
# at or below it. Find a ranking of three images on which the two differ. Which is higher? Papers
# use both, so check before you compare figures.
#
# <details><summary>Solution</summary>
#
# With the class at the ranks 2 and 3, the precisions are 1/2 and 2/3. Pascal VOC takes 2/3 for
# both, so its figure is never the lower one.
#
# ```python
# from sklearn.metrics import average_precision_score
#
# ranked = np.array([False, True, True]), np.array([3, 2, 1])
# print(ap_by_hand(*ranked), average_precision_score(*ranked))
# assert np.isclose(ap_by_hand(*ranked), 2 / 3)
# assert np.isclose(average_precision_score(*ranked), (1 / 2 + 2 / 3) / 2)
# ```
#
# </details>

# %% [markdown]
# **3.** Set `n_splits = 3`, and run all cells. The intervals now come from the spread across
# splits. Does the lead of LC2I-L1 over plain C2I survive?
#
# <details><summary>Solution</summary>
#
# It does, as it is large on every split. The solution refits only these two methods.
#
# ```python
# two = {name: methods[name] for name in ("C2I", "LC2I-L1")}
# three_splits = paper_protocol(photos, 3, random_state).splits
# thrice = compare(two, bags, photos.labels, cv=three_splits, **about_photos)
# gain, low, high = thrice.gains("C2I").loc["LC2I-L1"]
# print(f"MAP differs by {gain:+.3f} ({low:+.3f} to {high:+.3f})")
# assert low > 0
# ```
#
# </details>

# %% [markdown]
# **Next:** [4. Context graphs and contextual metrics](04_context_graphs.ipynb), the second paper.
