"""Writing memory: plans, what they resolve to, and what a person must approve."""
