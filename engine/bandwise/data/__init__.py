"""Imagery, labels and samples: finding them in files, reading them, splitting them, and writing maps."""
