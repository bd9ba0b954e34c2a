"""Classifiers of single pixels: trained by scikit-learn, and stored as plain arrays that predict quickly."""
