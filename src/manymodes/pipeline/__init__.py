"""Running a recipe: checks before any weights load, then the stages in order."""
