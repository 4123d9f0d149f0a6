"""Frozen networks, which are downloaded by revision and never stored in a checkpoint."""
