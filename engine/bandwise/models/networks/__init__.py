"""Segmentation networks and their losses."""
