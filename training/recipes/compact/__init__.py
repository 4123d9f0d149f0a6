"""Training the compact family."""
