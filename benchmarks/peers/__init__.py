"""Each piece of work beside its peer, in one run and on the same cores. Needs the bench extra."""

import os
import subprocess
import sys

from c2i_core.distance.lanes import LANES


def run() -> None:
    """In a new process, so that the peers get the same instructions as our kernel.

    faiss's own OpenBLAS is older than some processors, and then falls back to its slowest code.
    """
    variables = dict(os.environ)
    if LANES == 64:
        variables.pop("OPENBLAS_L2_SIZE", None)
        variables["OPENBLAS_CORETYPE"] = "SkylakeX"  # OpenBLAS's name for AVX-512.
    if subprocess.run([sys.executable, "-m", __name__], env=variables, check=False).returncode:
        raise OSError("the comparison with the peers failed")
