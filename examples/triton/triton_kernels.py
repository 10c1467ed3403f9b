"""A tiled matrix product and a softmax in Triton. Each writes its result to `out`."""

import triton
import triton.language as tl

TILE = 64


@triton.jit
def _matmul(a, b, out, m, k, n, a_row, a_column, b_row, b_column, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        across = start + tl.arange(0, TILE)[None, :]
        down = start + tl.arange(0, TILE)[:, None]
        left = tl.load(a + rows * a_row + across * a_column, (rows < m) & (across < k), 0.0)
        right = tl.load(b + down * b_row + columns * b_column, (down < k) & (columns < n), 0.0)
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


def matmul(a, b, out):
    (m, k), n = a.shape, b.shape[1]
    grid = (triton.cdiv(m, TILE), triton.cdiv(n, TILE))
    _matmul[grid](a, b, out, m, k, n, *a.stride(), *b.stride(), TILE)
    return out


@triton.jit
def _softmax(x, out, n, x_row, x_column, TILE: tl.constexpr):
    """One program for each row. It passes over the row twice, one tile at a time."""
    x += tl.program_id(0) * x_row
    out += tl.program_id(0) * n
    largest = tl.full((1,), -float("inf"), tl.float32)
    total = tl.zeros((1,), tl.float32)
    for start in range(0, n, TILE):
        at = start + tl.arange(0, TILE)
        scores = tl.load(x + at * x_column, at < n, -float("inf")).to(tl.float32)
        larger = tl.maximum(largest, tl.max(scores))
        total = total * tl.exp(largest - larger) + tl.sum(tl.exp(scores - larger))
        largest = larger
    for start in range(0, n, TILE):
        here = start + tl.arange(0, TILE)
        scores = tl.load(x + here * x_column, here < n, -float("inf")).to(tl.float32)
        tl.store(out + here, tl.exp(scores - largest) / total, here < n)


def softmax(x, out):
    _softmax[(x.shape[0],)](x, out, x.shape[1], *x.stride(), TILE)
    return out
