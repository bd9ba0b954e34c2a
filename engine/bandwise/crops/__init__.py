"""Cropland and crop types from time series: samples, features, the two-stage classifier and its assessment."""
