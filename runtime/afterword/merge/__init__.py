"""Merging stores. They exchange decisions, and each derives the same state from the same decisions."""
