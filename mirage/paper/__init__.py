"""The parts of the paper's 8B model, behind the same interfaces as the default's, and its published checkpoint."""
