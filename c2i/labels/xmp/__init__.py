"""Reading and writing the keywords of XMP, in sidecars and in photos.

`fields` names the lists that matter, and `marks` tells what c2i wrote there from what the owner
did. `darktable` and `mirrors` allow for what photo managers do to those lists. `keywords` reads the
owner's part. `sidecars` and `embedding` write the other, and `seed` starts a new sidecar.
"""
