"""`slotpaint evaluate --masks`: any model's masks against a user's true ones."""
