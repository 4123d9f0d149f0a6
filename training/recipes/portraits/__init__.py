"""Training for the photo family."""
