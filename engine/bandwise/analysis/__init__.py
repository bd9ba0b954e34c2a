"""Iso-IoU surfaces: what bands and resolution are worth."""
