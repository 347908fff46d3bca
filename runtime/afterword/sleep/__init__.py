"""The sleep cycle: upkeep and distillation."""
