"""Plain versions of what the models compute quickly."""

import numpy as np
from scipy.spatial.distance import cdist


def squared(patches, bag):
    return cdist(patches, bag, "sqeuclidean")


def nearest(patches, bag):
    return squared(patches, bag).min(axis=1)


def pile(bags, members):
    return np.vstack([bags[i] for i in np.flatnonzero(members)])
