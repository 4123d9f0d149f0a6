"""Editing with a model that cuts objects out of any picture."""
