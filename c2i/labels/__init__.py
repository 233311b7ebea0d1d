"""Reading the labels of a folder of photos.

`detection` lists the formats and chooses one. Each has a reader in `formats`, which pairs names
with photos (`matching`) and collects their tags in a `builder.LabelsBuilder`.
"""
