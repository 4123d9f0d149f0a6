"""Layers that are the objects of any picture. They overlap, and have an order."""
