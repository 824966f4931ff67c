"""Each module answers one of the report's questions."""
