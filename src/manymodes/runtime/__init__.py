"""Processes, signals, progress, files and text: what is not particular to training."""
