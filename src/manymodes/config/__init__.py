"""Recipes: their schema, and reading them from YAML and overrides."""
