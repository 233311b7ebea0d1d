"""Reading the labels of a folder of photos.

`detection` lists the formats and chooses one. Each has a reader in `formats`, which pairs names
with photos (`matching`, `per_photo_files`) and collects their tags in a `builder.LabelsBuilder`.
"""

# The readers use the listing and the image loader of c2i.datasets, and its `read_collection` uses
# the readers. Loading that package first lets any module here be the first that is imported.
import c2i.datasets  # noqa: F401
