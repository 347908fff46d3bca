"""Bringing memory in from other tools and from exports, and writing it out."""
