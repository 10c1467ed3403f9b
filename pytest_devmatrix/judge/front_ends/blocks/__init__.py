"""A large computation, worked through in blocks that fit a processor's cache.

Once a tape meets a large array, it stops computing values and builds a `graph` of its steps. `axes`
finds the axes along which a step treats each index alone, and `parts` follows those through the
graph, from a result back to the arguments. A block of the result then needs only the same block of
each array on its way. `values` computes exact values in that way.
"""
