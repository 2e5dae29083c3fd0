"""From a ``Query`` and an index to an ``Answer``."""
