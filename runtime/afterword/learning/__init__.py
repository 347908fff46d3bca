"""A first set of facts, from what a project already has: conversations, history and files. A model does the reading."""
