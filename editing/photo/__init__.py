"""Editing with models whose slots keep their pixels."""
