"""``mirage serve``: a page and a JSON API around one model and one collection."""
