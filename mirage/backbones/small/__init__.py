"""The default architecture, whose tokens lie in the encoder's text space."""
