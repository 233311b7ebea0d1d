"""Telling a table that `c2i tag` wrote, and may replace, from one that holds someone's labels.

A corrected output is a label file too, so the columns cannot tell the two apart. A hidden file
beside the table holds a digest of what was written.
"""

import os
import warnings
from pathlib import Path

from c2i.runtime.cache import entry_path, file_digest
from c2i.runtime.files import replacing
from c2i_core.arrays import digest


def refuse_to_overwrite(out: Path) -> None:
    if out.exists() and out.stat().st_size and not _is_untouched_output(out.resolve()):
        raise FileExistsError(
            f"{out} could be a label file: it is not an untouched output of c2i tag. "
            "Choose another name with --out, or remove it."
        )


def write_receipt(out: Path, content: str) -> None:
    """`content` is the table's `file_digest`, taken before anyone could edit it."""
    try:
        with replacing(_receipt(out.resolve())) as partial:
            partial.write_bytes(content.encode())
    except OSError as error:
        warnings.warn(f"{error}, so c2i tag will not replace {out} next time", stacklevel=1)


def _is_untouched_output(table: Path) -> bool:
    content, receipt = file_digest(table), _receipt(table)
    if receipt.is_file() and receipt.read_bytes() == content.encode():
        return True
    # Tables from the first release have their receipts in the cache.
    return os.access(entry_path("outputs", digest(content, str(table))), os.F_OK)


def _receipt(table: Path) -> Path:
    return table.with_name(f".{table.name}.c2i-receipt")
