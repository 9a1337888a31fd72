"""Import code that all formats share: source graphs, load options, cutting and scheduling."""
