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
# # 2. Learning the weights under an L1 penalty
#
# **Can image-level labels alone pick out the patches that matter?** Most patches in a class's
# training images show something else.
#
# Give patch $k$ a weight $w_k \ge 0$, and let $D_{jk}$ be its squared distance to the nearest patch
# of image $j$. The weighted C2I distance of image $j$ is $w \cdot D_j$. A **triplet** is the class,
# an image $p$ that shows it and an image $n$ that does not. It asks that $p$ be closer than $n$ by
# a **margin** of 1. The paper's Eq. 5 trades the shortfalls against the sum of the weights:
#
# $$\min_{w \ge 0} \; \sum_k w_k + C \sum_{p,n} \max\bigl(0,\; 1 - w \cdot (D_n - D_p)\bigr)$$

# %% [markdown]
# ## A toy
#
# The class *cat* has two patches, one of fur and one of lawn. So an image is a row of $D$ with two
# numbers, which is a point in the plane. The three cats are all near the fur, while a lawn may be
# in any image.

# %%
import numpy as np

from c2i.plots import toys
from c2i_core.solver import critical_C, solve

toy_D = np.array([[1, 1], [1, 5], [2, 3], [4, 1], [5, 5], [4, 3]])
toy_relevant = np.array([True, True, True, False, False, False])
toy_w = solve(toy_D, toy_relevant, C=1, tol=1e-6).weights
print("the weights of fur and lawn:", toy_w.round(2))

toy_methods = {
    "C2I distance with equal weights": lambda D: D.sum(axis=1),
    "With the learned weights": lambda D: D @ toy_w,
}
toys.scores(toy_D, toy_relevant, toy_methods, ("distance to the fur", "distance to the lawn"))

# %% [markdown]
# With equal weights, a cat without a lawn, at 6, lies behind a lawn without a cat, at 5. Eq. 5
# drops the lawn. The fur gets the smallest weight that keeps the margin: the closest pair is 2
# apart, so that weight is ½.
#
# ## One class's problem
#
# Each class is learned by itself. Its input is a **bag** of patches for each training image, and
# whether that image is `relevant`, which means that it shows the class.

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
features = "sift"  # The paper's. Or "auto" for the tagger's, "dinov2", "classic" or "hf:NAME".
label = None  # The class to look at closely. None picks one.
patches_per_image = 100  # Candidates drawn from each training image. None takes them all.
relative_C = 10  # C over the critical C. This and the next two are where the widget starts.
l2 = 0
solver = "exact"  # Or "paper", for Algorithm 1.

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
parameters = "origin features label patches_per_image relative_C l2 solver"
parameters += " random_state"
globals().update(checked_parameters(globals(), parameters))

# %%
from c2i.datasets import open_source
from c2i.experiments import split_photos
from c2i.notebook import basis, configured_features, describe, example_class, one_class, say

origin = origin_of(globals())
photos = open_source(**origin)
train, test = split_photos(photos, random_state)
label = example_class(train, test, label)
extractor, about = configured_features(features, {}, photos), basis(photos, features)

taught = one_class(train, label, extractor.transform(train))
bags, relevant = taught.bags, taught.relevant
n_with, n_without = relevant.sum(), (~relevant).sum()
say(describe(photos), f"“{label}” has {n_with} × {n_without} = {n_with * n_without} triplets.")

# %% [markdown]
# ## Drawing the candidates
#
# Any patch of a relevant image could get a weight. To keep $D$ small, each such image offers a
# random sample of its patches, the **candidates**. The sample is seeded by the bag's own content,
# so that an image offers the same patches to every class and every method.

# %%
from c2i.models.training import seeded_by
from c2i.notebook import assert_equal, class_input
from c2i.plots import charts, photo_plots
from c2i_core.arrays import digest


def draw(bag: np.ndarray) -> np.ndarray:
    rng = seeded_by(digest(bag), random_state)
    return np.sort(rng.permutation(len(bag))[:patches_per_image])


drawn = {i: draw(bags[i]) for i in np.flatnonzero(relevant)}
candidates = np.vstack([bags[i][places] for i, places in drawn.items()])
sources = np.array([i for i, places in drawn.items() for _ in places])  # Each candidate's image.

sample = {"patches_per_image": patches_per_image, "random_state": random_state}
offered = class_input(train, label, features=extractor, **sample).patches
print("candidates × dimensions:", candidates.shape)
assert_equal("equal to the library's candidates", candidates, offered)
photo_plots.candidates(taught.photos, extractor, label, drawn)

# %% [markdown]
# ## Building D
#
# $D$ has a row per training image and a column per candidate. For one row, take the squared
# distance from every candidate $x$ to every patch $z$ of the image, and keep each candidate's
# smallest. Writing it as $\lVert x \rVert^2 - 2\, x \cdot z + \lVert z \rVert^2$ makes the work
# one matrix product. NumPy does the first ten rows here, and the library's faster kernel does all.

# %%
from c2i_core.distance import c2i_distances, mask_own_group, nearest_distances


def row_of_D(candidates: np.ndarray, bag: np.ndarray) -> np.ndarray:
    x, z = candidates.astype(float), bag.astype(float)
    squared = (x**2).sum(axis=1)[:, None] - 2 * x @ z.T + (z**2).sum(axis=1)  # candidates × patches
    return squared.min(axis=1)


first_rows = np.array([row_of_D(candidates, bag) for bag in bags[:10]])
unmasked = nearest_distances(candidates, bags)
print("D is", " × ".join(map(str, unmasked.shape)))
assert_equal("equal to nearest_distances", first_rows, unmasked[:10], atol=1e-5 * unmasked.max())

# %% [markdown]
# ## Masking a patch's own image
#
# Every candidate is at distance 0 from the image that it was cut from. No new image will be that
# close, and a solver would use those zeros to memorise the training set. So that entry is replaced
# by the candidate's mean over the other images.

# %%
images = np.arange(len(bags))
own = images[:, None] == sources  # images × candidates
masked = np.where(own, np.mean(unmasked, axis=0, where=~own, dtype=float), unmasked)
assert_equal("equal to mask_own_group", masked, mask_own_group(unmasked, images, sources))

D = taught.masked(unmasked, sources)  # The same, but it also masks the rest of a burst of photos.
print(f"mean entry for the own image: {unmasked[own].mean():.3f} before, {D[own].mean():.3f} after")

# %% [markdown]
# ## How large must C be?
#
# At $w = 0$ every triplet falls short by 1. Raising a weight costs 1 per unit and gains
# $C \sum_{p,n} (D_{nk} - D_{pk})$, so below a **critical C** no patch pays for itself. That value
# depends on the descriptors' scale and the number of images, which is why this project states C as
# a multiple of it.

# %%
critical = critical_C(D, relevant)
for factor in 0.99, 1.1:
    keeps_any = solve(D, relevant, C=factor * critical).weights.any()
    print(f"{factor} × critical keeps a patch:", keeps_any)

# %% [markdown]
# ## Triplets and the margin
#
# The solver never lists the triplets: the loss depends only on one score per image. Here is Eq. 5
# written out in full, to check it.


# %%
def eq5(weights: np.ndarray, C: float) -> float:
    scores = D @ weights
    margins = scores[~relevant] - scores[relevant, None]
    return weights.sum() + C * np.maximum(0, 1 - margins).sum()


C = relative_C * critical
solution = solve(D, relevant, C=C, tol=1e-6)
assert_equal("equal to the solver's objective", eq5(solution.weights, C), solution.objective)

# %%
charts.margins(D, relevant, solution.weights)

# %% [markdown]
# Learning moves the images of the class (red) to the left of the others. Triplets to the left of
# the dashed line still pay for their shortfall; a larger C would buy more patches to shrink it.
#
# ## Algorithm 1
#
# The paper starts with every weight at 1, and follows the subgradient of Eq. 5 downhill. That is 1
# for the L1 term, minus $C\,(D_n - D_p)$ for each triplet that violates its margin. Weights that
# fall below 0 are set to 0, which is how patches drop out. The step grows a little while the
# objective falls, and halves when it does not. Only every tenth iteration looks for new violators.


# %%
def algorithm_1(D: np.ndarray, relevant: np.ndarray, C: float, iterations: int) -> np.ndarray:
    P, N = D[relevant], D[~relevant]
    w, active, objectives = np.ones(D.shape[1]), False, [np.inf]
    for t in range(iterations + 1):
        shortfall = 1 - (N @ w - (P @ w)[:, None])  # One for each triplet: len(P) × len(N).
        if t % 10 == 0:
            active = active | (shortfall > 0)
        violated = active & (shortfall > 0)
        gradient = 1 - C * (violated.sum(axis=0) @ N - violated.sum(axis=1) @ P)
        objectives.append(w.sum() + C * np.maximum(shortfall, 0).sum())
        if t == 0:
            step = 1 / np.abs(gradient).max()
        step *= 1.01 if objectives[-1] < objectives[-2] else 0.5
        w = np.maximum(w - step * gradient, 0)
    return np.array(objectives[1:])


# %% [markdown]
# The library takes the same steps. Both run in double precision here, since a rounding error that
# flips one comparison would send them down different paths, and on at most 200 images of each kind.

# %%
rows = np.r_[np.flatnonzero(relevant)[:200], np.flatnonzero(~relevant)[:200]]
problem = D[rows].astype(float), relevant[rows]
by_hand = algorithm_1(*problem, C, iterations=100)
library = solve(*problem, C=C, method="paper", max_iter=100).history
print(f"the objective goes from {by_hand[0]:.1f} to {by_hand[-1]:.1f}")
assert_equal("equal to the library's at every iteration", by_hand, library)

# %% [markdown]
# ## A solver that knows when it is done
#
# The library's default, the **exact** solver, starts at 0 and takes Newton steps on a few promising
# columns at a time. It stops when a **duality gap** proves that no weights can do much better.

# %%
from c2i.experiments import Setting, WeightStudy, sweep_C, trace

runs = {
    "exact": trace(D, relevant, C=C),
    "Algorithm 1": trace(D, relevant, C=C, method="paper"),
}
charts.convergence({name: steps for name, (_, steps) in runs.items()}, solution)

# %% tags=["nbval-ignore-output"]
import pandas as pd

from c2i.notebook import fitted, table

ends = {
    name: [len(steps) - 1, found.objective, found.gap, np.count_nonzero(found.weights)]
    for name, (found, steps) in runs.items()
}
columns = ["iterations", "objective", "certified gap", "patches kept"]
formats = {"objective": ".4f", "certified gap": ".1e"}
table(pd.DataFrame.from_dict(ends, orient="index", columns=columns), formats, about.caption)

# %% [markdown]
# Algorithm 1 becomes sparse only as it converges, so stopping it early keeps many more patches.
# Its certificate is loose even near the optimum, because a subgradient counts each triplet wholly
# or not at all.
#
# ## The weights
#
# Eq. 5 is a linear program, and it has an optimum with fewer non-zero weights than there are
# training images, however many candidates there are.

# %%
charts.weight_profile(solution.weights)

# %% [markdown]
# ## That is all of LC2I-L1
#
# To score a new image, take minus its weighted C2I distance, for which only the kept patches are
# needed. The estimator `LC2IL1` builds $D$, masks it and solves Eq. 5 for each class, so it
# should give the test images the same scores.

# %%
from c2i.models import LC2IL1

test_bags = extractor.transform(test)
kept = solution.weights > 0
patches, weights = candidates[kept], solution.weights[kept]
scores = np.array([-weights @ row_of_D(patches, bag) for bag in test_bags])

model = fitted(LC2IL1(relative_C=relative_C, tol=1e-6, **sample), bags, taught.photos)
distances = c2i_distances(patches, test_bags, weights=weights)
assert_equal("equal to minus c2i_distances", scores, -distances, atol=1e-4)
model_scores = model.decision_function(test_bags)[:, 0]
assert_equal("equal to LC2IL1's", scores, model_scores, rtol=1e-3)

# %% [markdown]
# ## Sparsity and MAP against C
#
# Now all classes. Choosing C is tuning, so MAP is measured on a quarter of the *training* images,
# and the test images stay unseen. LC2I-L1-FS keeps the same patches but gives each the weight 1,
# which separates the value of selecting from the value of weighting. Unless it is given a C,
# `LC2IL1` runs a smaller sweep like this one by itself.
#
# A class counts towards the MAP if a validation image shows it. One that could not be learned gives
# all images the same score, and still counts: leaving it out would reward a method for failing.

# %%
swept = sweep_C(train, [1.5, 3, 10, 30, 100, 1000], features=extractor, **sample)
charts.sweep(swept)

# %%
say(
    f"Validation MAP runs from {swept['LC2I-L1'].min():.3f} to {swept['LC2I-L1'].max():.3f},",
    f"over {swept['classes_scored'].iloc[0]} of the {len(train.classes)} classes.",
    f"Even the largest C keeps only {swept['kept'].iloc[-1]:.2%} of the candidates.",
)

# %% [markdown]
# ## The widget
#
# Move C, and add an L2 term $\frac{l_2}{2} \lVert w \rVert^2$, which spreads the weight over more
# patches. *Iteration* steps through the solver. The validation images and the classes are those of
# the sweep, so with the exact solver and no L2 term the MAP lies on the curve above.
# *Save settings* writes a parameter file for `c2i report -f` or `papermill -f`. *Load* reads it.

# %% tags=["nbval-ignore-output"]
from c2i import widgets

study = WeightStudy(train, features=extractor, **sample)
start = Setting(relative_C, l2, solver)
widgets.weights_panel(study, label, start, origin | sample | {"paper_features": about.features})

# %% [markdown]
# ## Summary
#
# - The margin turns image-level labels into a choice of patches, and the L1 term keeps it small.
# - C is best stated relative to its critical value. Just above it, a class has very few patches.
#   Far above it, the weights fit every training triplet that they can, noise included.
# - Both solvers minimise the same objective, but only the exact one can prove that it has arrived.

# %% [markdown]
# ## Exercises
#
# Edit a cell and run it again, or add one. Each solution runs in a new cell below the lesson, and
# its assertions hold for the default parameters.

# %% [markdown]
# **1.** Work out the toy's critical C from `toy_D`, by adding up $D_n - D_p$ over its nine
# triplets. Check it with `critical_C`.
#
# <details><summary>Solution</summary>
#
# Each image is in three triplets, so the fur gains 3 × (13 − 4) = 27 and the lawn 3 × (9 − 9) = 0.
# The fur pays for itself from C = 1/27.
#
# ```python
# gains = (toy_D[~toy_relevant, None] - toy_D[toy_relevant]).sum(axis=(0, 1))
# print(gains)
# assert gains.tolist() == [27, 0]
# assert np.isclose(critical_C(toy_D, toy_relevant), 1 / 27)
# ```
#
# </details>

# %% [markdown]
# **2.** Leave out the masking: solve on `unmasked` in place of `D`, with the same C. Does the
# objective fall? Does the number of kept patches?
#
# <details><summary>Solution</summary>
#
# The objective falls, since every zero helps to separate its image for free. More patches are
# kept, because each now serves the one image that it came from.
#
# ```python
# memorised = solve(unmasked, relevant, C=C, tol=1e-6)
# for found in solution, memorised:
#     print(f"objective {found.objective:.1f}, with {np.count_nonzero(found.weights)} patches")
# assert memorised.objective < solution.objective
# assert np.count_nonzero(memorised.weights) > np.count_nonzero(solution.weights)
# ```
#
# </details>

# %% [markdown]
# **3.** Set `patches_per_image = 10`, and run all cells again. So few patches are kept anyway: does
# it cost any validation MAP to have fewer to choose from?
#
# <details><summary>Solution</summary>
#
# It does. The kept patches are the best of many, and a tenth of the candidates holds worse ones.
#
# ```python
# from_fewer = sweep_C(train, [10], features=extractor, patches_per_image=10)
# print(swept.loc[10, "LC2I-L1"], from_fewer.loc[10, "LC2I-L1"])
# assert from_fewer.loc[10, "LC2I-L1"] < swept.loc[10, "LC2I-L1"] - 0.03
# ```
#
# </details>

# %% [markdown]
# **Next:** [3. The selected features](03_selected_features.ipynb)
