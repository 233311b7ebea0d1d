"""The table in which a review keeps its answers: the file, whose photos they are, and as labels."""
