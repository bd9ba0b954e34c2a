"""Metrics on arrays, and their uncertainty."""
