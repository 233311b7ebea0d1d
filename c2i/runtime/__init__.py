"""What all work needs: the cache, safe writing, text, limits, and threads or a cluster."""
