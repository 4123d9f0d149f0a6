"""Measures of a model that cuts objects out of any picture, on real data sets."""
