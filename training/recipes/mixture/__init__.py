"""Training the mixture baseline."""
