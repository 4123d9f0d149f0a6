"""The experiments of the TSPN paper, with their baselines. Nothing that serves or trains a model imports them."""
