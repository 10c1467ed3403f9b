"""The one generator of cases. It knows an op only by its `Space` and by the cases that it lists.

An op lists its plainest case, and those that are particular to it. `basics` adds each view, option,
regime and empty size alone. An op with no list of combined options takes one from `combined`. All
these count as the op's own, and have short ids. From them `derived` and `edges` make the cases at
large and awkward sizes, which grow from the op's `starts`.
"""
