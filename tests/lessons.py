"""The order in which the lessons are read, and the solutions that they fold away."""

import re

READING_ORDER = [
    *("01_i2c_and_c2i", "02_l1_weights", "03_selected_features", "05_paper_tables"),
    *("04_context_graphs", "claims", "08_curation", "07_exemplars", "06_your_photos"),
]
_SOLUTION = re.compile(r"<details><summary>Solution</summary>.*?```python\n(.*?)```", re.DOTALL)


def solutions(notebook):
    texts = (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return [code for text in texts for code in _SOLUTION.findall(text)]
