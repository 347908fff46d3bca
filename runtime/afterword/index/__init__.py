"""The embedding models, and the vectors that are derived from the records."""
