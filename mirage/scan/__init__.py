"""Questions about a whole collection: check a plan, judge each image alone, and combine the judgements."""
