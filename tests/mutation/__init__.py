"""Every rule's own examples, mutated: other ranks, types, constants, ops and consumers."""
