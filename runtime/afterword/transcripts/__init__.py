"""Reading the conversations that hosts keep on disk."""
