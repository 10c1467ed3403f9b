"""What `check_kernel` gives a kernel, what it demands of the call, and what it leaves alone."""

import copy
import random
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from pytest_devmatrix import check_kernel

torch = pytest.importorskip("torch")
F = torch.nn.functional


def normal(*shape, dtype=torch.float32, seed=0, grad=False):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator).to(dtype).requires_grad_(grad)


def with_gradient_times(factor):
    return lambda x: (x * factor + (x * (1 - factor)).detach()).sin()


def test_a_wrong_result_is_named_with_its_call():
    def scaled(x, by):
        return x * by * 1.001

    with pytest.raises(AssertionError, match="result: 12 of 12 elements are off") as caught:
        check_kernel(scaled, lambda x, by: x * by, (normal(3, 4),), {"by": 3.0})
    assert caught.value.__notes__ == ["call: scaled(x=float32[3, 4], by=3.0)"]


@pytest.mark.parametrize(
    ("requires", "gradients", "is_judged"),
    [(True, None, True), (False, None, False), (False, True, True), (True, False, False)],
)
def test_which_gradients_are_judged(requires, gradients, is_judged):
    def check():
        x = normal(9, grad=requires)
        check_kernel(with_gradient_times(0.5), lambda x: x.sin(), (x,), gradients=gradients)

    if is_judged:
        with pytest.raises(AssertionError, match="d_x: 9 of 9"):
            check()
    else:
        check()


def test_gradients_are_judged_under_no_grad_too():
    x = normal(9, grad=True)
    with torch.no_grad(), pytest.raises(AssertionError, match="d_x"):
        check_kernel(with_gradient_times(0.5), lambda x: x.sin(), (x,))


def test_a_kernel_that_autograd_cannot_see_fails():
    with pytest.raises(AssertionError, match="result has no gradient, but the reference's has"):
        check_kernel(lambda x: x.detach().sin(), torch.sin, (normal(3, grad=True),))


def test_arguments_and_results_may_be_nested():
    def reference(pair, table):
        return {"sum": pair[0] + pair[1] * table["w"], "n": 2, "none": None}

    def kernel(pair, table):
        return reference((pair[0], pair[1].detach()), table)

    args = ([normal(4, grad=True), normal(4, seed=1, grad=True)], {"w": normal(4, seed=2)})
    check_kernel(reference, reference, args)
    with pytest.raises(AssertionError, match=r"^d_pair\[1\]: 4 of 4"):
        check_kernel(kernel, reference, args)
    with pytest.raises(AssertionError, match=r"result\['n'\]"):
        check_kernel(lambda *xs: reference(*xs) | {"n": 3}, reference, args)


VIEWS = {
    "transposed": lambda: normal(5, 3).t(),
    "sliced": lambda: normal(6, 9)[1:, 1::2],
    "broadcast": lambda: normal(1, 3).expand(4, 3),
    "channels_last": lambda: normal(2, 3, 4, 5).to(memory_format=torch.channels_last),
    "misaligned": lambda: normal(9)[1:],
    "conjugated": lambda: torch.complex(normal(4), normal(4, seed=1)).conj(),
}


@pytest.mark.parametrize("view", VIEWS)
def test_the_kernel_gets_a_copy_that_lies_as_the_array_does(view):
    x, seen = VIEWS[view](), []

    def kernel(y):
        seen.append((y.stride(), y.data_ptr() % 16, y.is_conj(), y.data_ptr() == x.data_ptr()))
        return y * 3

    check_kernel(kernel, lambda y: y * 3, (x,))
    assert seen == [(x.stride(), x.data_ptr() % 16, x.is_conj(), False)]


def test_the_reference_gets_the_strides_too():
    check_kernel(lambda x: x.t().reshape(-1), lambda x: x.t().view(-1), (normal(3, 4).t(),))


def test_a_kernel_that_ignores_strides_fails():
    with pytest.raises(AssertionError, match="NaN"):
        check_kernel(lambda x: x.as_strided((4,), (1,)) * 2, lambda x: x * 2, (normal(8)[::2],))


def test_a_write_past_the_end_is_caught():
    def kernel(x):
        np.lib.stride_tricks.as_strided(x.numpy(), (len(x) + 1,))[-1] = 0
        return x * 2

    with pytest.raises(AssertionError, match="wrote outside x: 1 element past its end"):
        check_kernel(kernel, lambda x: x * 2, (normal(8),))


def test_one_tensor_passed_twice_stays_one():
    check_kernel(lambda a, b: a * (a is b), lambda a, b: b.clone(), (normal(3, grad=True),) * 2)


def test_the_callers_arrays_gradients_and_generators_stay():
    def kernel(x, w):
        torch.rand(1), np.random.rand(), random.random()
        return x.mul_(w)

    x, w = normal(5, grad=True), normal(5, seed=1, grad=True)
    w.grad = torch.ones(5)
    states = torch.get_rng_state(), np.random.get_state()[1:3], random.getstate()
    check_kernel(kernel, lambda x, w: x.mul_(w), (x, w))
    assert torch.equal(x, normal(5)) and x.grad is None and torch.equal(w.grad, torch.ones(5))
    assert torch.equal(states[0], torch.get_rng_state()) and states[2] == random.getstate()
    np.testing.assert_equal(states[1], np.random.get_state()[1:3])


def test_an_argument_that_the_reference_changes_is_a_result():
    def store(cache, row):
        cache[2] = row * 3

    args = (normal(4, 5), normal(5, seed=1))
    check_kernel(store, store, args)
    for wrong in (lambda cache, row: None, lambda cache, row: store(cache[1:], row)):
        with pytest.raises(AssertionError, match=r"^cache: \d+ of 20 elements are off"):
            check_kernel(wrong, store, args)


@pytest.mark.parametrize("overwrites", [[0], ["x"], "x"])
def test_scratch_space_must_be_listed(overwrites):
    sides = (lambda x, y: x.exp_() + y, lambda x, y: x.exp() + y, (normal(4), normal(4)))
    check_kernel(*sides, overwrites=overwrites)
    with pytest.raises(AssertionError, match=r"(?s)x was overwritten.*overwrites="):
        check_kernel(*sides, overwrites=["y"])


def test_a_backward_pass_may_use_the_cotangent_if_that_is_listed():
    class Triple(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 3)
        backward = staticmethod(lambda ctx, g: g.mul_(3))

    sides = (Triple.apply, lambda x: x * 3, (normal(4, grad=True),))
    check_kernel(*sides, overwrites=["cotangent"])
    with pytest.raises(AssertionError, match="cotangent was overwritten"):
        check_kernel(*sides)


class Scale(torch.nn.Module):
    def __init__(self, name="weight", frozen=False):
        super().__init__()
        self.name, self.frozen = name, frozen
        self.register_parameter(name, torch.nn.Parameter(normal(4, seed=3)))

    def forward(self, x):
        weight = getattr(self, self.name)
        return x * (weight.detach() + 0 * weight if self.frozen else weight)


def test_parameters_gradients_are_matched_by_name():
    check_kernel(Scale(), Scale(), (normal(2, 4),))
    for wrong in (Scale(frozen=True), Scale(frozen=True).forward):
        with pytest.raises(AssertionError, match=r"^d_weight: 4 of 4"):
            check_kernel(wrong, Scale(), (normal(2, 4),))
    with pytest.raises(ValueError, match=r"kernel has \['gamma'\] and the reference has \['weight"):
        check_kernel(Scale("gamma"), Scale(), (normal(2, 4),))


def test_a_module_may_be_an_argument_or_one_side_alone():
    check_kernel(lambda x: x * normal(4, seed=3), Scale(), (normal(2, 4, grad=True),))
    with pytest.raises(AssertionError, match=r"^d_m.weight"):
        sides = (lambda m, x: x * m.weight.detach() + 0 * m.weight, lambda m, x: m(x))
        check_kernel(*sides, (Scale(), normal(2, 4)))


def test_modules_with_other_weights_get_a_hint():
    with pytest.raises(AssertionError) as caught:
        check_kernel(torch.nn.Linear(4, 2), torch.nn.Linear(4, 2), (normal(3, 4),))
    assert "different values in weight, bias" in caught.value.__notes__[-1]


def test_running_statistics_are_judged_and_left_as_they_were():
    reference = torch.nn.BatchNorm1d(4)
    kernel = copy.deepcopy(reference)
    check_kernel(kernel, reference, (normal(8, 4),))
    assert not kernel.running_mean.any() and not reference.num_batches_tracked
    kernel.momentum = 0.11
    with pytest.raises(AssertionError, match="running_mean: 4 of 4"):
        check_kernel(kernel, reference, (normal(8, 4),))


def test_a_result_that_truly_is_zero_is_judged():
    def reference(x):
        return (x - x.mean()).sum()

    check_kernel(lambda x: x.new_zeros(()), reference, (normal(9),))
    with pytest.raises(AssertionError):
        check_kernel(lambda x: x.new_full((), 1e-3), reference, (normal(9),))


@pytest.mark.parametrize(
    ("reference", "dtype", "arithmetic"),
    [
        (torch.empty_like, torch.float32, None),
        (lambda x: (x - 200).exp(), torch.float32, None),
        (lambda x: x.abs().sum(), torch.bfloat16, "half_sums"),
        (lambda x: None, torch.float32, None),
    ],
)
def test_a_check_that_could_tell_nothing_is_an_error(reference, dtype, arithmetic):
    with pytest.raises(ValueError, match="nothing can be judged"):
        check_kernel(reference, reference, (normal(4000, dtype=dtype),), arithmetic=arithmetic)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"kernel": normal(2)}, TypeError, "takes the kernel itself, not an array"),
        ({"args": normal(2)}, TypeError, r"args must be a tuple, as in \(x,\)"),
        ({"gradients": ["x"]}, TypeError, "gradients must be True, False or None"),
        ({"overwrites": ["cotangnet"]}, ValueError, "did you mean 'cotangent'"),
        ({"overwrites": [1]}, ValueError, "no position 1"),
        ({"arithmetic": "normwize"}, ValueError, "did you mean 'normwise'"),
        ({"args": (normal(2).to_sparse(),)}, ValueError, "takes dense tensors"),
    ],
)
def test_bad_input_names_its_cause(change, error, words):
    with pytest.raises(error, match=words):
        check_kernel(**{"kernel": torch.sin, "reference": torch.sin, "args": (normal(2),)} | change)


def test_an_error_of_the_reference_says_whose_it_is():
    with pytest.raises(RuntimeError) as caught:
        check_kernel(torch.sin, lambda x: x @ x.new_ones(5), (normal(2),))
    assert caught.value.__notes__[-1].startswith("The reference raised this")


def test_a_traceback_leads_straight_to_the_kernel():
    with pytest.raises(RuntimeError) as caught:
        check_kernel(lambda x: x @ x.new_ones(5), torch.sin, (normal(2, grad=True),))
    assert {entry.path.name for entry in caught.traceback.filter(caught)} == {"test_calls.py"}


def test_all_overwritten_arguments_are_named():
    with pytest.raises(AssertionError, match="k was overwritten, q was overwritten"):
        check_kernel(lambda q, k: q.neg_() * k.neg_(), lambda q, k: q * k, (normal(4), normal(4)))


def test_a_changed_argument_has_a_gradient_beside_the_result():
    class Unmarked(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x, residual: residual.data.add_(x) * 2)
        backward = staticmethod(lambda ctx, g: (2 * g, 2 * g))

    def reference(x, residual):
        return residual.add_(x) * 2

    args = (normal(4, grad=True), normal(4, seed=1, grad=True))
    check_kernel(reference, reference, args)
    with pytest.raises(AssertionError, match=r"^d_x: 4 of 4"):
        check_kernel(Unmarked.apply, reference, args)


def test_a_changed_argument_that_is_returned_gets_one_cotangent():
    class Triple(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.data.mul_(3).view(2, 2))
        backward = staticmethod(lambda ctx, g: 3 * g.view(4))

    check_kernel(Triple.apply, lambda x: x.mul_(3).view(2, 2), (normal(4, grad=True),))


@pytest.mark.parametrize("requires", [False, True])
def test_the_gradient_of_a_weight_in_a_closure_is_judged(requires):
    module, args = Scale(), (normal(2, 4, grad=requires),)
    weight, memory = module.weight, module.weight.data_ptr()
    doubled = weight * 2

    def right(x):
        return x * weight

    def wrong(x):
        return x * (weight + 0.001 * (weight - weight.detach()))

    for kernel, reference in ((right, module), (module, right), (lambda x: x * doubled / 2, right)):
        check_kernel(kernel, reference, args)
    for reference, name in ((module, "d_weight"), (right, r"d_captured\[0\]")):
        with pytest.raises(AssertionError, match=f"^{name}: 4 of 4"):
            check_kernel(wrong, reference, args)
        check_kernel(wrong, reference, args, gradients=False)
    assert weight.grad is None and weight.data_ptr() == memory


def test_a_weight_that_only_one_side_has_a_gradient_for_is_refused():
    module, args = Scale(), (normal(2, 4, grad=True),)
    other = copy.deepcopy(module)
    for sides in ((lambda x: module(x), other), (module, lambda x: other(x))):
        with pytest.raises(ValueError, match=r"reference lacks, for float32\[4\]\. Let"):
            check_kernel(*sides, args)
    for reference in (module, lambda x: module(x)):
        with pytest.raises(ValueError, match=r"the kernel lacks, for float32\[4\]"):
            check_kernel(lambda x: x * module.weight.detach(), reference, args)
    # A kernel for inference has no gradient to lack.
    check_kernel(lambda x: x * module.weight.detach(), module, (normal(2, 4),))
    module.requires_grad_(False)
    check_kernel(lambda x: module(x), other, args)


@dataclass(frozen=True)
class Pair:
    first: object
    second: object


@pytest.mark.parametrize("make", [normal, lambda n: normal(n).numpy()])
def test_a_dataclass_is_copied_as_an_argument_and_judged_as_a_result(make):
    def step(pair, by=3, count=1):
        pair.first[0][...] *= by
        return Pair(pair.first[0] + pair.second, Pair(count, None))

    pair = Pair([make(4)], 2.0)
    check_kernel(step, step, (pair,))
    assert (pair.first[0] == make(4)).all()
    with pytest.raises(AssertionError, match=r"pair.first\[0\]: 4 of 4"):
        check_kernel(lambda pair: step(pair, by=5), step, (pair,))
    with pytest.raises(AssertionError, match=r"^result\['second'\]\['first'\]"):
        check_kernel(lambda pair: step(pair, count=2), step, (pair,))


def test_a_tensor_in_a_dataclass_has_its_gradient_judged():
    kernel, pair = with_gradient_times(0.5), Pair(normal(4, grad=True), None)
    with pytest.raises(AssertionError, match=r"^d_pair.first: 4 of 4"):
        check_kernel(lambda pair: kernel(pair.first), lambda pair: pair.first.sin(), (pair,))


def test_a_result_that_cannot_be_compared_is_no_fault_of_the_kernel():
    with pytest.raises(ValueError, match=r"reference's result\[1\] is of type str, which cannot"):
        check_kernel(lambda x: (x, "a"), lambda x: (x, "a"), (normal(4),))


@pytest.mark.parametrize("kernel", [torch.sin, torch.cos])
def test_a_wrong_dtype_is_named_even_beside_wrong_values(kernel):
    with pytest.raises(AssertionError, match=r"return different dtypes.*cast its result"):
        check_kernel(kernel, lambda x: x.double().sin(), (normal(4),))


def test_a_reference_with_no_gradient_lets_no_wrong_gradient_pass():
    call = (with_gradient_times(0.5), torch.no_grad()(torch.sin), (normal(4, grad=True),))
    with pytest.raises(ValueError, match="judged no gradient, since the reference's result has"):
        check_kernel(*call)
    check_kernel(*call, gradients=False)


def test_a_shape_may_be_a_result():
    check_kernel(lambda x: (-x, (2, 3)), lambda x: (-x, x.shape), (normal(2, 3),))
    with pytest.raises(AssertionError, match=r"^result\[1\]\[0\]"):
        check_kernel(lambda x: (-x, x.T.shape), lambda x: (-x, x.shape), (normal(2, 3),))


@pytest.mark.parametrize("holder", [dict, SimpleNamespace])
def test_an_array_that_is_replaced_in_an_argument_is_a_result(holder):
    def extend(cache, x, by=3):
        held = cache if holder is dict else vars(cache)
        held["k"] = torch.cat([held["k"], x * by])
        return -x

    keys = normal(2)
    cache = holder(k=keys)
    check_kernel(extend, extend, (cache, normal(4, grad=True)))
    assert (cache if holder is dict else vars(cache))["k"] is keys
    with pytest.raises(AssertionError, match=r"^cache\S+: 4 of 6 elements"):
        check_kernel(lambda *args: extend(*args, by=5), extend, (cache, normal(4)))


def test_a_buffer_that_is_replaced_is_a_result():
    class Average(torch.nn.Module):
        def __init__(self, rate):
            super().__init__()
            self.rate, self.mean = rate, torch.nn.Buffer(torch.ones(4))

        def forward(self, x):
            self.mean = self.mean.lerp(x, self.rate)
            return -x

    reference = Average(0.1)
    check_kernel(Average(0.1), reference, (normal(4),))
    assert torch.equal(reference.mean, torch.ones(4))
    with pytest.raises(AssertionError, match=r"^mean: 4 of 4"):
        check_kernel(Average(0.2), reference, (normal(4),))


def test_an_array_that_is_added_to_an_argument_is_refused():
    def store(cache, x):
        cache.append(x * 3)
        return -x

    with pytest.raises(ValueError, match=r"the reference adds cache\[0\] to its argument"):
        check_kernel(store, store, ([], normal(4)))


def test_one_array_that_is_replaced_in_several_places_is_refused():
    def step(states, x):
        states[:] = x * 3, x * 5

    with pytest.raises(ValueError, match=r"replaces states\[0\], whose array is passed in several"):
        check_kernel(step, step, ([torch.zeros(4)] * 2, normal(4)))


def test_an_array_in_the_other_byte_order_is_judged_by_its_values():
    x = np.linspace(0, 1, 9).astype(np.dtype("float32").newbyteorder())
    check_kernel(np.exp, np.exp, (x,))
    with pytest.raises(AssertionError, match="times the bound"):
        check_kernel(np.exp2, np.exp, (x,))
