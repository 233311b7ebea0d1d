"""The disk cache, scratch files, and long work on threads or on a cluster."""
