"""Indexes: each image's tokens, computed once. docs/indexing.md describes the format."""
