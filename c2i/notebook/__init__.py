"""What the notebooks share: their parameters, their examples, and sentences and tables."""
