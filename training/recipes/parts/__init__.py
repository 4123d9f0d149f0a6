"""Learn the parts of a folder's subjects by clustering, and let the user correct them."""
