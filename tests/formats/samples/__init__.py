"""One network in each format, for the contract suite. A module has its format's name.

    product = x[n, 4] @ weights
    active = relu(product)
    y = active + active

`write(folder, weights, last_op=None)` saves it and returns the path to load. `last_op` is the name
of an op that no reader knows, to use in place of the sum. `TENSOR` spells a node's output.
"""
