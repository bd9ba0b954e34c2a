"""Assess, explore and map crops. Results are kept in the workspace under a hash of the files and settings."""
