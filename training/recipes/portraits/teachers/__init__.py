"""Openly licensed networks that label pictures for `--masks`. Editing never uses them."""
