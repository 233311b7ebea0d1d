"""A reader for each way in which people keep labels. `detection` chooses among them."""
