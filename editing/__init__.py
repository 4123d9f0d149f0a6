"""What a user means: pictures, selectors, prompts, the concept library and paste-back."""
