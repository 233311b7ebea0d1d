"""One reader per label format. `c2i.labels.detection` lists them and chooses among them."""
