"""Turning Afterword on and off in each host."""
