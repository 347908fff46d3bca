"""Oh-My-Pi."""
