"""Measures that need the renderer of a built-in data set for their ground truth."""
