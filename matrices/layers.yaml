# How the libraries' softmax, layer norm and attention round, and what they lack.
devmatrix: 1

rules:
  - id: builtin:scipy-half-softmax
    when: {backend: numpy, op: softmax, dtype: half, impl: native}
    arithmetic: half_sums
    reason: SciPy's softmax is NumPy's exp, sum and division, each in the input's dtype
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:torch-cpu-half-layer-norm-gradients
    when: {device: torch-cpu, op: layer_norm, dtype: half, phase: backward, impl: native}
    arithmetic: half_sums
    reason: >-
      the mean and the deviation are saved in 16 bits, and the gradients of the weight and the bias
      are summed in them
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-cpu-half-attention-gradients
    when:
      device: torch-cpu
      op: attention
      dtype: half
      phase: backward
      impl: native
      sizes: {length: ">32"}
    arithmetic: half_sums
    reason: each block of queries is added to the gradients of the keys and values in 16 bits
    seen: torch 2.13.0, x86-64 CPU

  # A vector holds up to 16 scores, by processor and dtype.
  - id: builtin:torch-cpu-attention-drops-nan
    when:
      - &few-keys
        {device: torch-cpu, op: attention, impl: native, values: nan_in_q, sizes: {key_length: "<16"}}
      - {<<: *few-keys, values: nan_in_k, sizes: {key_length: 1}}
      - {<<: *few-keys, values: nan_in_k, options: {causal: true}}
    status: broken
    raises: AssertionError
    match: got -?0.0, expected nan
    reason: >-
      over fewer keys than fill a vector, the largest score ignores NaN, so a row of NaN counts as
      masked and gives zeros
    seen: torch 2.13.0, x86-64 CPU with AVX2

  - id: builtin:jax-half-softmax-and-standardize
    when: {backend: jax, op: [softmax, layer_norm], dtype: half, impl: native}
    arithmetic: half_intermediates
    reason: jax.nn writes these as several operations, each with a result in the input's dtype
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-half-softmax-and-standardize-gradients
    when: {backend: jax, op: [softmax, layer_norm], dtype: half, phase: backward, impl: native}
    arithmetic: half_sums
    reason: the gradient of a broadcast is a sum in the input's dtype
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-float16-standardize-gradient-overflows
    when:
      - <<: &float16-norm {backend: jax, op: layer_norm, dtype: float16, phase: backward, impl: native}
        values: tiny
      # These have rows with no variance.
      - {<<: *float16-norm, values: [zeros, all_zeros, ties]}
      - {<<: *float16-norm, sizes: {width: 1}}
    unless: {needs: eps}
    status: broken
    raises: AssertionError
    match: NaN and infinities
    reason: the derivative of rsqrt is about the cube of its result, which float16 cannot hold
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-float16-standardize-gradient-underflows
    when: {<<: *float16-norm, values: wide}
    tolerance_factor: 4
    reason: for a variance in the thousands, the derivative of rsqrt is a subnormal float16
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-cpu-standardize-gradient-many-rows
    when:
      device: jax-cpu
      version: ">=0.11.1"
      op: layer_norm
      phase: backward
      dtype: [float32, float64]
      impl: native
      sizes: {rows: ">4095", width: ">1"}
    status: broken
    raises: AssertionError
    match: "^d_x: \\d+ of"
    reason: under jit, the gradient of standardize is wrong throughout from 4,096 rows on
    seen: jax 0.11.1 to 0.12.2, x86-64 CPU

  - id: builtin:jax-cpu-bfloat16-thin-attention
    when:
      - &thin {device: jax-cpu, op: attention, dtype: bfloat16, impl: native, sizes: {width: 1}}
      - &one-score {<<: *thin, sizes: {length: 1, key_length: 1}}
      - {<<: *thin, dtype: float16, version: ">=0.12.1"}
      - {<<: *one-score, dtype: float16, version: ">=0.12.1"}
    status: crashes
    reason: >-
      under jit, a 16-bit product along an axis of one element raises, or fails a check in XLA that
      aborts the process, as with 2 heads, 512 queries and 7 keys of width 1
    seen: jax 0.10.2 and 0.12.2, x86-64 CPU

  - id: builtin:jax-half-attention-gradients
    when: {backend: jax, op: attention, dtype: half, phase: backward, impl: native}
    arithmetic: half_intermediates
    reason: the weights are cast to 16 bits, so their gradient is rounded before the softmax's cancels it
    seen: jax 0.12.2, x86-64 CPU

  - id: builtin:jax-float64-attention
    when: {backend: jax, op: attention, dtype: float64, impl: native}
    status: unsupported
    reason: jax.nn.dot_product_attention takes its softmax in float32, whatever the dtype
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-cpu-float16-attention
    when: {device: jax-cpu, version: "<0.12.1", op: attention, dtype: float16, impl: native}
    status: broken
    raises: ValueError
    reason: under jit, jax.nn.dot_product_attention asks for a kind of product that a CPU lacks
    seen: jax 0.10.2 to 0.12.0, x86-64 CPU

  - id: builtin:cupy-half-softmax
    when: {backend: cupy, op: softmax, dtype: half, impl: native}
    arithmetic: half_sums
    reason: CuPy's softmax is its exp, sum and division, each in the input's dtype
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupyx/scipy/special/_softmax.py
