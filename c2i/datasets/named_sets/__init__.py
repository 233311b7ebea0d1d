"""One reader per named data set, and their downloads. `c2i.datasets.named` lists them."""
