"""Value types, errors, degradation of arrays and the two protocols."""
