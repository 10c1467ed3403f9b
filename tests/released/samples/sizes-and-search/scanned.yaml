# Rules that `devmatrix scan` found in the source.
devmatrix: 1
devices: [torch-gpu, torch-cpu]
rules:
  - id: compute-no-half-sort
    when: {compute: "<7", source: checks/sorting.py::test_half}
    status: unsupported
    reason: no half sort

  - id: rocm
    when: {platform: rocm, source: checks/sorting.py::test_long}
    status: unsupported
    reason: "the source gave no reason; it returned without running"
