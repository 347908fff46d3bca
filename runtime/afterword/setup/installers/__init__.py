"""One module for each host, which says how Afterword is turned on and off in it."""
