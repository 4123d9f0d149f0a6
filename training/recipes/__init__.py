"""How each family of models is trained."""
