"""Layers that are the parts of one subject. They share out its pixels."""
