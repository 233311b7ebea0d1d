"""The cache, safe writing, scratch files, and long work on threads or on a cluster."""
