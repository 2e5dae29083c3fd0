"""Each command's flags, apart from its work, so that ``--help`` imports nothing heavy."""
