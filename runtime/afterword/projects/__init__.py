"""Splitting, merging, renaming and forgetting projects, and nested ones."""
