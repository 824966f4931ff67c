"""A few minutes of sampling, to learn whether a run is worth its hours."""
