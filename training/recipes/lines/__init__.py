"""Training the line family."""
