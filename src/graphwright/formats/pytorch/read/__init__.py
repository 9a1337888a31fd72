"""A function for each PyTorch op, with a module for each family. `../node.py` has their form."""
