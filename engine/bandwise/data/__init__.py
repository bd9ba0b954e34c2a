"""Read, split, write and render rasters."""
