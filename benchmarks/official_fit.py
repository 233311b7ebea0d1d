"""Fit one tagger on VOC 2007's trainval, in a process of its own, and save it if a file is named.

It imports no other benchmark, so that it also runs with an earlier release of c2i.
"""

import sys
import time

from c2i import Tagger, load_dataset

model, *files = sys.argv[1:]
photos = load_dataset("voc2007")
started = time.perf_counter()
tagger = Tagger(model=model).fit(photos[photos.split != "test"])
seconds = time.perf_counter() - started
for file in files:
    tagger.save(file)
print(f"\n{seconds}")
