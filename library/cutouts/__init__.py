"""The library of a model that cuts objects out of any picture."""
