"""Teaching the planner, from generated wordings."""
