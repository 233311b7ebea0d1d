"""`python -m c2i_core` is the released spelling of `python -m c2i`."""

from runpy import run_module

run_module("c2i", run_name="__main__")
