"""Photos on disk: listing, decoding and identifying them, and the `Collection` that holds them."""
