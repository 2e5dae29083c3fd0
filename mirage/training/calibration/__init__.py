"""Turning a model's scores into probabilities, on labelled images that it was not trained on."""
