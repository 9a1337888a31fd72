"""The core op set: a class for each op, and a module for each family.

Import an op from its family's module, so that a conversion loads only the families that it meets.
"""
