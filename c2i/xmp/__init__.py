"""Reading and writing the keywords of XMP, in sidecars and in photos.

`packet` names the lists that matter, and `marks` tells what c2i wrote there from what the owner
did. `darktable` allows for what that program does to those lists. `keywords` reads the owner's
part. `writer` writes the other, through `sidecars` or `embedding`.
"""
