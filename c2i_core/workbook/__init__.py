"""Plots, reports and the command line. The notebooks use these; they are not public."""
