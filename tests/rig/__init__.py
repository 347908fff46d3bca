"""Drives the plugin: through the real host against a scripted model, and through its hooks alone."""
