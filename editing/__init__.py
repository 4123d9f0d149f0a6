"""Turn a user's request into pictures: selectors, prompts, paste-back and saved work."""
