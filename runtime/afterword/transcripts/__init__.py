"""Readers for the transcripts that both a host's adapter and an importer need."""
