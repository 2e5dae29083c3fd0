"""Training data as it lies on disk. Nothing here needs torch."""
