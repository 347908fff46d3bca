"""What Afterword does at each event of a session, whichever the host."""
