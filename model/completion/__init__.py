"""Set prediction, which completes a partial prompt."""
