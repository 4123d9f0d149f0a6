"""The concept library: building, storing and searching it. Only this package uses FAISS."""
