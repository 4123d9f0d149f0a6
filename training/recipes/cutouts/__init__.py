"""Training the shadow network, and gathering the objects of a folder."""
