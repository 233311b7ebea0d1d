"""The disk cache and long-running parallel work. Nothing here is public."""
