"""The public API: the workspace, and the datasets, sweeps, runs and crop studies that it hands out."""
