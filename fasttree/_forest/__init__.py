"""A forest: its compact trees, the samples that they are grown on, its fit and its predictions."""
