"""A table becomes labels in three steps.

`reading` turns a file into a header and rows of text. `columns` gives each column its role.
`c2i.labels.formats.table` then collects the labels. All three share the words of `cells`.
"""
