"""Pictures in and out, colours, framing and masks. Nothing here knows of models."""
