"""Rule sets, and the passes that need a view of the whole graph."""
