"""Editing with models that draw every pixel from their slots' vectors."""
