"""Editing with models whose slots are layers: they keep their pixels."""
