"""The library of a model whose slots keep their pixels."""
