# What a device may or may not have. `needed_by` says which cells need it, where axes can tell;
# otherwise a marker, a case or a call of `require` names it.
devmatrix: 1

capabilities:
  complex_blas:
    about: products, factorisations and solves of complex matrices
    needed_by:
      - {op: [conv, depthwise_conv, matmul, lu, solve_triangular, expm], dtype: complex}
      # The logarithm of a real matrix is complex too.
      - {op: logm}
  pool_5d:
    about: pooling over three spatial dimensions
    needed_by: {op: [max_pool, avg_pool], ndim: 5}
  float64_conv:
    about: convolution in double precision
    needed_by: {op: [conv, depthwise_conv], dtype: float64}
  float64_rnn:
    about: recurrent networks in double precision
    needed_by: {op: [rnn, gru, lstm, bidirectional_rnn], dtype: float64}
  depthwise_gradients:
    about: gradients of depthwise convolution
    needed_by: {op: depthwise_conv, phase: [backward, second_order]}
  half_matmul:
    about: matrix products in 16 bits
    needed_by: {op: matmul, dtype: half}
  half_fft:
    about: Fourier transforms of 16-bit input
    needed_by: {op: [fft, ifft, rfft, irfft, fftn, ifftn, rfftn, irfftn], dtype: half}
  channels_first:
    about: channels before the spatial dimensions, as in NCHW
    needed_by: {layout: channels_first}
  explicit_padding:
    about: padding given as numbers
  rnn_masking:
    about: sequences whose steps are switched off by lengths or a mask
  ragged_input:
    about: a batch of sequences of different lengths
  non_hermitian_irfft:
    about: an inverse real transform of a spectrum that no real signal has
  jit:
    about: compiling a function before running it
    needed_by: {mode: jit}
  tf32:
    about: float32 products with inputs rounded to 10 bits
    needed_by: {precision: tf32}
  stream_tracing:
    about: a profiler's record of the work on each stream
  deterministic_scatter:
    about: scatter-add that gives the same bits on every run

  # Cases of any op
  aliased:
    about: two operands on one buffer
  batched:
    about: leading dimensions that hold many problems of one shape
  broadcast:
    about: operands whose batch dimensions differ and broadcast against each other
  empty_input:
    about: an input with no elements
  huge_stride:
    about: an operand whose last row lies 2³¹ elements or more past its first
  lazy_view:
    about: an operand that is only marked as conjugated or negated, as PyTorch's views are
  long:
    about: a loop over more than 32,768 elements
  mixed_dtypes:
    about: real and complex operands in one call
  non_finite:
    about: NaN or infinities in the input
  strided_view:
    about: an operand that is not stored in row-major order, such as a slice or a transpose
  unaligned:
    about: a contiguous operand that starts at an odd offset

  # Convolution and pooling
  ceil_mode:
    about: a last pooling window that overhangs the padded input
  channel_multiplier:
    about: a depthwise convolution with several outputs for each input channel
  conv_bias:
    about: a bias added to a convolution
  count_include_pad:
    about: an average that counts the padding in its divisor
  dilated:
    about: gaps between the taps of a kernel or window
  grouped:
    about: a convolution whose channels are split into groups
  same_padding:
    about: padding="same", with any odd element at the end
  same_lower_padding:
    about: padding="same_lower", with any odd element at the start
  strided:
    about: a stride other than the op's default
  uneven_padding:
    about: explicit padding that differs before and after
  wide_padding:
    about: explicit padding of more than half a pooling window

  # FFTs
  fft_axis:
    about: an FFT along given axes
  fft_length:
    about: an FFT of a given length, to which the input is cropped or padded
  fft_norm:
    about: an FFT scaled as "ortho" or "forward"

  # Linear algebra
  adjoint:
    about: a triangular solve with the conjugate transpose
  branch_cut:
    about: the logarithm of a matrix with an eigenvalue on the negative real axis
  int64_indices:
    about: LU with a 64-bit permutation
  lower_triangle:
    about: a triangular solve with the lower triangle
  rectangular:
    about: LU of a matrix that is not square
  singular:
    about: LU of a singular matrix
  unit_diagonal:
    about: a triangular solve that takes the diagonal to be ones
  vector_operand:
    about: a vector where a matrix may stand

  # Recurrent networks
  boolean_mask:
    about: a mask that may switch off any step of a sequence, in place of lengths
  carried_output:
    about: masked steps that repeat the last output
  cell_clip:
    about: an LSTM whose cell state is clipped
  clipped_lstm:
    about: the LSTM that clips in place of its last tanh
  elementwise_merge:
    about: two directions whose outputs are added, multiplied or averaged
  forget_bias:
    about: a number added to an LSTM's forget gate
  gru_cell:
    about: a GRU cell in an op other than gru
  independent_recurrence:
    about: a recurrent weight for each unit, in place of a matrix
  initial_state:
    about: a recurrent network that starts from a given state
  lstm_cell:
    about: an LSTM cell in an op other than lstm
  mixed_cells:
    about: layers or directions that differ in kind of cell or in size
  no_steps:
    about: a recurrent network's input with a time axis of length 0
  peepholes:
    about: LSTM gates that see the cell state
  recurrent_bias:
    about: a GRU's second bias, on the recurrent term
  reset_before:
    about: the GRU that resets h before the recurrent product
  rnn_bias:
    about: a recurrent cell with a bias
  rnn_memory:
    about: a recurrent gradient that recomputes or offloads its activations
  rnn_relu:
    about: a plain recurrent cell with ReLU
  rnn_reverse:
    about: one direction that runs from each sequence's end
  stacked_cells:
    about: several recurrent layers in one call
  step_list:
    about: a list of steps in place of one array
  time_major:
    about: sequences with time as their first axis
  unmerged_outputs:
    about: two directions whose outputs come back apart
  zero_length:
    about: a sequence that takes no step
