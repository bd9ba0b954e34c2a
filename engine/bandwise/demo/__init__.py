"""A synthetic landscape to try Bandwise on."""
