"""Probabilities over a whole collection, from each image's scores. Needs no torch."""
