"""All of Bandwise's logic. The pages and the command line only call it."""
