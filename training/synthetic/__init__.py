"""The built-in data sets, which Slotpaint renders itself."""
