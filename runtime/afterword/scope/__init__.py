"""Where a record holds, and whether it is told in a given place."""
