"""Runs a plan over per-image probabilities. Every decision of whether a thing is visible is made here. No torch."""
