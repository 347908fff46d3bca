"""Getting a Python that has the dependencies. This package uses the standard library alone."""
