"""English number words and function words."""
