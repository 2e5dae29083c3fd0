"""From phrases to each image's logit of relevance."""
