"""Running two models on the same inputs, and finding where they part."""
