"""Installing in each host, checking an installation, and the demo."""
