"""A function for each core op, which makes it IR layers. Modules mirror those of `ops`."""
