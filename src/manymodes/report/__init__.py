"""Finished runs for people to read: comparisons, the grid table, figures and the HTML page."""
