"""The parts of the model, as plain torch modules."""
