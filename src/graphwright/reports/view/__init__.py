"""The HTML graph viewer: `scopes` groups nodes, `layout` places them, `page` writes the file."""
