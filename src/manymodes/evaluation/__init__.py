"""Accuracy on the test problems."""
