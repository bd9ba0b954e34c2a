"""The workspace on disk: its datasets, runs and database, and the migrations of their formats."""
