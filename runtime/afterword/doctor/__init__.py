"""The checks and repairs behind `afterword doctor`."""
