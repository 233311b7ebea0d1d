"""The report: what it measures and says, and how it is run. notebooks/report lays it out."""
