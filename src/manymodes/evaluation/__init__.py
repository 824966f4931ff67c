"""Accuracy on the test problems, and whether two models really differ."""
