"""The mathematics of the two papers: arrays in, arrays out.

`distance` has the nearest-patch search and the I2C and C2I distances, `solver` the large-margin
weights, and `metric` the context graph, the metrics and the vote. `scoring` and `folds` measure
them. The package `c2i` is the workbook that is built on these.
"""

__version__ = "0.1.0"
