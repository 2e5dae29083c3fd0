"""The paper's 8B architecture."""
