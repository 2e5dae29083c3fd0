"""From images and a prompt to words."""
