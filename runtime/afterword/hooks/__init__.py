"""What Afterword does at each event of any host, and how a hook hands its event to a running server."""
