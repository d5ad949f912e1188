"""A node's rows and columns: shared codes, the presort, the partition, histograms and node statistics."""
