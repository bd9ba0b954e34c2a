"""Classifiers of single pixels: trained by scikit-learn, and kept as plain arrays that predict quickly."""
