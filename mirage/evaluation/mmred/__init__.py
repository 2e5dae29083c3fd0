"""MMReD: how its questions are put, its scores and report."""
