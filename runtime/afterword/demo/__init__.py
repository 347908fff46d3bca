"""The recorded session behind `afterword demo`."""
