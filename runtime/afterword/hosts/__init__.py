"""One folder for each agent host: its adapter, its transcript reader and its installer."""
