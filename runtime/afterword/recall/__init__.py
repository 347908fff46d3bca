"""Finding what is remembered: by a query, and unasked."""
