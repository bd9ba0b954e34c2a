"""Bandwise."""
