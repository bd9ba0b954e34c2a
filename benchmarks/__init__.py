"""Timings and comparisons. docs/benchmarks.md gives their commands and current figures."""
