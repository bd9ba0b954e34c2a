"""Fits, plans, comparisons and reports, made from runs."""
