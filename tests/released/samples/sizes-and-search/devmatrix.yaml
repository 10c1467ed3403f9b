devmatrix: 1
devices: [numpy]
profiles:
  lab: {device: numpy-cpu}
rules:
  - id: short-id
    when: {test: "*::test_product*-5x7x3]"}
    status: skip
    reason: it names a case by its short id
  - id: long-sums
    when: {source: "test_stored.py::test_product", sizes: {k: ">2000"}}
    arithmetic: normwise
    reason: the sum is split
  - id: no-offsets
    when: {values: offset}
    status: unsupported
    reason: values must be centred
  - id: no-slices
    when: {options: {view: sliced}}
    status: unsupported
    reason: operands must be contiguous
