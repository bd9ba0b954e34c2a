"""Map whole scenes with a trained run, and score any map."""
