"""The `c2i` command."""
