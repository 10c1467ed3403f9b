"""A buffer that holds its answer hides no missing store, and one filled on purpose is respected."""

import numpy as np
import pytest

from pytest_devmatrix import check_kernel

X = np.linspace(1, 2, 600, dtype=np.float32).reshape(3, 200)
ANSWERS = {
    "float": np.exp,
    "half": lambda x: (-x).astype(np.float16),
    "complex": lambda x: x * 1j,
    "mostly zero": lambda x: np.maximum(1.1 - x, 0),
    "partly nan": lambda x: np.where(x > 1.1, np.nan, x),
    "integer": lambda x: (x > 1.5).astype(np.int32) + 7,
    "boolean": lambda x: x > 1.5,
    "all true": lambda x: x > 0,
    "all ones": np.ones_like,
    "one value": lambda x: np.full_like(x, 0.25),
}
LAYOUTS = {
    "plain": lambda y: y,
    "transposed": np.asfortranarray,
    "sliced": lambda y: np.repeat(y, 2, axis=1)[:, 1::2],
}
MISSED = "216 of 600 elements, the first at .0, 128., are right only because out held them"


def storing(function, columns=None):
    def store(x, out):
        out[:, :columns] = function(x)[:, :columns]
        return out

    return store


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("answer", ANSWERS)
def test_a_missing_store_is_found_in_any_buffer_that_holds_the_answer(answer, layout):
    function = ANSWERS[answer]
    arguments = (X, LAYOUTS[layout](function(X)))
    check_kernel(storing(function), storing(function), arguments)
    with pytest.raises(AssertionError, match=MISSED):
        check_kernel(storing(function, 128), storing(function), arguments)


@pytest.mark.parametrize("answer", ["float", "boolean", "one value"])
def test_the_reference_may_ignore_the_buffer_that_the_kernel_returns(answer):
    function = ANSWERS[answer]

    def check(kernel):
        check_kernel(kernel, lambda x, out: function(x), (X, function(X)), overwrites=["out"])

    check(storing(function))
    with pytest.raises(AssertionError, match=MISSED):
        check(storing(function, 128))


@pytest.mark.parametrize("has_gradient", [False, True])
def test_views_of_one_tensor_are_an_input_and_an_output(has_gradient):
    torch = pytest.importorskip("torch")
    both = torch.stack([torch.tensor(X), torch.tensor(X).exp()], -1)
    arguments = both[..., 0].requires_grad_(has_gradient), both[..., 1]
    check_kernel(storing(torch.exp), storing(torch.exp), arguments)
    with pytest.raises(AssertionError, match=MISSED):
        check_kernel(storing(torch.exp, 128), storing(torch.exp), arguments)


def total(x, out):
    out[...] = x.max()


def one_row(x, out):
    out[1] = np.exp(x[1])


def indexed_rows(x, out):
    out[np.array([2, 0])] = np.exp(x[::-2])


def from_its_own_row(x, out):
    out[0] = out[1] + 0


@pytest.mark.parametrize(
    ("reference", "out", "count"),
    [
        (total, np.array(2, np.float32), "1 of 1"),
        (one_row, np.exp(X), "200 of 600"),
        (indexed_rows, np.exp(X), "400 of 600"),
        (from_its_own_row, X[[1, 1, 2]], "200 of 600"),
    ],
)
def test_only_what_the_reference_overwrites_must_be_stored(reference, out, count):
    check_kernel(reference, reference, (X, out))
    with pytest.raises(AssertionError, match=f"out: {count} elements.* are right only"):
        check_kernel(lambda x, out: None, reference, (X, out))


def test_a_buffer_that_is_only_partly_left_over_hides_nothing():
    out = np.exp(X)
    out[:, :100] = 3e30
    with pytest.raises(AssertionError, match=MISSED):
        check_kernel(storing(np.exp, 128), storing(np.exp), (X, out))


def test_a_kernel_may_round_differently_in_each_call():
    factors = iter([1, np.float32(1 + 2**-23)])

    def kernel(x, out):
        out[:] = np.exp(x) * next(factors)
        return out

    check_kernel(kernel, storing(np.exp), (X, np.exp(X)))


@pytest.mark.parametrize("threshold", [1.5, 3])
@pytest.mark.parametrize(
    ("start", "combine"),
    [
        (np.zeros_like(X), np.add),
        (np.ones_like(X), np.multiply),
        (np.full_like(X, -np.inf), np.maximum),
        (np.full_like(X, np.finfo(np.float32).max), np.minimum),
        (np.full(X.shape, -1), np.maximum),
        (np.zeros(X.shape, bool), np.logical_or),
        (np.ones(X.shape, bool), np.logical_xor),
    ],
)
def test_a_kernel_may_count_on_a_fill_that_its_reference_overwrites(start, combine, threshold):
    def kernel(x, out):
        combine(out, x.astype(out.dtype), out=out, where=x > threshold)

    def reference(x, out):
        out[...] = np.where(x > threshold, combine(start, x.astype(out.dtype)), start)

    check_kernel(kernel, reference, (X, start))


@pytest.mark.parametrize("is_ignored", [False, True])
def test_a_kernel_may_add_to_a_buffer_that_holds_a_bias(is_ignored):
    def kernel(x, bias, out):
        out += np.maximum(x - 1.5, 0)
        return out

    def reference(x, bias, out):
        return np.add(np.maximum(x - 1.5, 0), bias, out=None if is_ignored else out)

    check_kernel(kernel, reference, (X, X[0], X[[0, 0, 0]]), overwrites=["out"])


def test_an_in_place_kernel_may_leave_what_needs_no_change():
    def clip(x):
        x[x > 1.5] = 1.5

    def mask(x, keeps):
        x *= keeps

    check_kernel(clip, lambda x: np.copyto(x, np.minimum(x, 1.5)), (X,))
    rectified = np.maximum(np.sin(100 * X), 0)
    check_kernel(mask, lambda x, keeps: np.copyto(x, np.where(keeps, x, 0)), (rectified, X > 1.5))


@pytest.mark.parametrize("shape", [(3, 20), (3, 200), (300, 200)])
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_kernel_s_own_buffer_never_holds_an_earlier_answer(library, shape):
    xp = pytest.importorskip(library)
    x = xp.asarray(np.resize(X, shape))

    def kernel(columns):
        return lambda x: storing(xp.exp, columns)(x, xp.empty_like(x))

    for _ in range(2):
        check_kernel(kernel(None), xp.exp, (x,))
        with pytest.raises(AssertionError, match="elements are off"):
            check_kernel(kernel(-1), xp.exp, (x,))


def sorted_in_scratch(x, work):
    work.sort()
    return work


def test_a_kernel_may_work_on_a_copy_whose_values_recur_in_its_result():
    x = np.sin(100 * X)
    check_kernel(sorted_in_scratch, lambda x, work: np.sort(x), (x, x.copy()), overwrites=["work"])
    a = np.arange(512).astype(np.uint8)
    arguments = a, a[::-1] * 3, a[::-1] * 3
    check_kernel(
        lambda a, b, out: np.add(out, a, out=out),
        lambda a, b, out: a + b,
        arguments,
        overwrites=[2],
    )


def test_a_kernel_may_donate_a_buffer_that_the_reference_ignores():
    jax = pytest.importorskip("jax")
    x = jax.numpy.asarray(X)

    def check(columns):
        kernel = jax.jit(lambda x, out: out.at[:, :columns].set(-x[:, :columns]), donate_argnums=1)
        check_kernel(kernel, lambda x, out: -x, (x, -x), overwrites=["out"])

    check(200)
    with pytest.raises(AssertionError, match=MISSED):
        check(128)


def test_a_kernel_that_returns_a_mask_may_add_to_a_buffer_of_its_own():
    total = np.zeros(200, np.float32)

    def kernel(x):
        return np.add(total, x.sum(0), out=total), x > 1.5

    check_kernel(kernel, lambda x: (x.sum(0), x > 1.5), (X,))


def test_a_kernel_need_not_have_a_buffer_that_the_reference_rewrites_with_the_same_values():
    torch = pytest.importorskip("torch")
    table, rows = torch.tensor(X), torch.tensor([2, 0])

    def check(max_norm):
        reference = torch.nn.Embedding.from_pretrained(table.clone(), max_norm=max_norm)
        check_kernel(lambda rows: table[rows], reference, (rows,))

    check(100.0)
    with pytest.raises(AssertionError, match="the kernel has no weight"):
        check(1.0)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_clamp_may_keep_a_nan_that_its_reference_drops(sign):
    def kernel(x):
        (np.maximum if sign > 0 else np.minimum)(x, 1.5 * sign, out=x)

    def reference(x):
        x[...] = np.where(x * sign > 1.5, x, 1.5 * sign)

    check_kernel(kernel, reference, (np.maximum(X, 1.5) * sign,))
