"""Networks and pixel classifiers: how they are built, trained and run on arrays."""
