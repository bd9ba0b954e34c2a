"""Where runs are wrong, from their stored predictions of the test set. None of this needs a model."""
