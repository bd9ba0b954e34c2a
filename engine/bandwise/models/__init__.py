"""Train and run networks."""
