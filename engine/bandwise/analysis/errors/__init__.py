"""Where runs are wrong, from their stored predictions of the test ground. None of this needs a network."""
