"""The library of every model whose slots are layers: the parts of a subject, or the objects of any picture."""
