"""A reader for each op of Paddle, whichever format it comes from."""
