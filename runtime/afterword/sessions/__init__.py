"""Activity, spans and the guard."""
