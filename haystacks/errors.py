class HaystackError(ValueError):
    """A file or setting that cannot be used. The message names the cause and the fix."""
