"""The comparative claims of both papers, and the study that gives each a verdict on any data."""
