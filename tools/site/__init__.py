"""The static site: the manual, the executed notebooks and the docstrings, built by Sphinx."""
