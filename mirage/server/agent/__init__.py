"""``mirage mcp``: one collection, as tools of the Model Context Protocol."""
