# Keras's names for its backends: devmatrix scan keras/src --vocabulary keras.yaml
# The rules ask for the fact `keras`, so the hook pytest_devmatrix_facts in conftest.py must
# return {"keras": keras.backend.backend()}.
vocabulary: 1

values:
  backend(): {any: {facts: {keras: text}}}
  # Without its brackets it is never equal to a name, which is a slip in the test.
  backend.backend: {any: unknown}

conditions:
  backend.SUPPORTS_*: unknown
  backend.IS_THREAD_SAFE: unknown
  # These ask the library of Keras's backend, which need not be that of the primary device.
  uses_gpu(): unknown
  uses_tpu(): unknown

skips:
  # A hook in conftest.py skips these tests, and -m may select by the marker, so it must stay.
  mark.requires_trainable_backend: unknown
