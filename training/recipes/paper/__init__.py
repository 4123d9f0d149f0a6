"""Training the paper's family, and importing its official checkpoints."""
