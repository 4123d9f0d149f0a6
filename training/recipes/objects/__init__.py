"""Training the object family."""
