"""Make runs: sweeps, their tasks, and the jobs and processes that carry them out."""
