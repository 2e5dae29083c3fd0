"""Training with Lightning: the stages, their data, and the export to a ``from_pretrained`` folder."""
