"""What the methods may ask of memory, disk and cache. `parallel` is their only other way here.

A method asks for a table and reads it. Whether that was cached, lies on disk or came from a
cluster is decided behind these functions.
"""

from c2i.runtime.cache import cached
from c2i.runtime.memory import require_memory
from c2i.runtime.pair_table import distance_table
from c2i.runtime.patch_table import PatchTable, patch_table
from c2i.runtime.scratch import empty_table

__all__ = ["PatchTable", "cached", "distance_table", "empty_table", "patch_table", "require_memory"]
