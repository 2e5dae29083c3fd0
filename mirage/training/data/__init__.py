"""Data modules: each turns one kind of source into the samples that every stage trains on."""
