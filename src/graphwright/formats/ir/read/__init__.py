"""A function for each IR layer, which builds it from core ops. A module for each family."""
