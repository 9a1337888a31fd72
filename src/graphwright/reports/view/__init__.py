"""A model as one HTML page: `scopes` groups its nodes, `layout` places them, `page` writes it."""
