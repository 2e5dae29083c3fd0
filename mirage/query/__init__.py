"""From a question's text to a ``Query``: the kind of reply, what to look for, and a plan if every image counts."""
