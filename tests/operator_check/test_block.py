"""`check_operators` on the CPU, where a mode below it stands for a device with faults."""

import re
import threading
import warnings
from contextlib import contextmanager

import pytest

from pytest_devmatrix import check_kernel, check_operators
from pytest_devmatrix.backends.torch.precision import float32_precision
from pytest_devmatrix.core.running_cell import Allowance

torch = pytest.importorskip("torch")
nn, F, aten = torch.nn, torch.nn.functional, torch.ops.aten

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from pytest_devmatrix.operator_check import copies, switches  # noqa: E402
from pytest_devmatrix.operator_check.watching import TIMES, OperatorCheck  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:check_operators")


class Device(TorchDispatchMode):
    """Has a kernel of its own for each operator named. That gets the CPU's, and the arguments."""

    def __init__(self, **kernels):
        super().__init__()
        self.kernels = kernels

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kernel = self.kernels.get(op.overloadpacket.__name__, lambda op, *a, **k: op(*a, **k))
        return kernel(op, *args, **(kwargs or {}))


def slightly_off(op, *args, **kwargs):
    return op(*args, **kwargs) * 1.001


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


@contextmanager
def watched(**kernels):
    with Device(**kernels), OperatorCheck(lambda *_: Allowance()) as check:
        yield check


def wrong_in(function, **kernels):
    with watched(**kernels) as check:
        function()
    assert check.judged and not check.unjudged
    return [call.operator for call in check.wrong]


@pytest.fixture
def model():
    torch.manual_seed(0)
    mlp = nn.Sequential(nn.Linear(6, 6), nn.SiLU())
    return nn.Sequential(nn.LayerNorm(6), mlp, nn.Tanh())


def test_a_right_model_passes_and_gives_the_same_results(model):
    x = normal(3, 6).requires_grad_()
    (expected,) = torch.autograd.grad(model(x).sum(), x)
    with check_operators():
        (found,) = torch.autograd.grad(model(x).sum(), x)
    assert torch.equal(found, expected)


def test_the_wrong_operators_are_named_in_order_after_the_block(model):
    x, ended = normal(3, 6), []
    device = Device(tanh_backward=slightly_off, silu=slightly_off, silu_backward=slightly_off)
    with pytest.raises(AssertionError) as caught, device, check_operators():
        model(x).sum().backward()
        ended.append(True)
    lines = [re.sub(r"at \S*test_block.py:\d+", "here", x) for x in str(caught.value).splitlines()]
    assert ended and lines[:4] == [
        "3 wrong operators: silu, tanh_backward, silu_backward",
        "silu (float32, cpu, forward) in Sequential.1.1, a SiLU, here",
        "  call: silu(self=float32[3, 6])",
        "  result: 18 of 18 elements are off",
    ]
    assert lines[-2:] == [
        "then tanh_backward (float32, cpu, backward) in Sequential.2, a Tanh, here",
        "then silu_backward (float32, cpu, backward) in Sequential.1.1, a SiLU, here",
    ]


def test_an_error_of_the_block_tells_of_the_wrong_operator_before_it():
    x = normal(4)
    with pytest.raises(ZeroDivisionError) as caught, Device(exp=slightly_off), check_operators():
        x.exp().numel() / 0
    assert caught.value.__notes__[0].startswith("1 wrong operator: exp")


def test_the_error_is_shown_at_the_users_line():
    with pytest.raises(AssertionError) as caught, Device(exp=slightly_off), check_operators():
        normal(4).exp()
    assert [entry.path.name for entry in caught.traceback.filter(caught)] == ["test_block.py"]


def test_a_block_can_be_entered_again_and_starts_anew():
    x, block = normal(4), check_operators()
    with pytest.raises(AssertionError, match="exp"), Device(exp=slightly_off), block:
        x.exp()
    with block:
        x.exp()


def test_like_calls_are_judged_a_few_times_and_other_calls_again():
    x = normal(4, 4)
    others = (x.T, x[:2], x.double())
    with watched() as check:
        for y in (x,) * 10 + others:
            y.softmax(0)
        x.softmax(1)
    assert check.judged.total() == TIMES + 4


def test_what_is_not_judged_is_counted_by_name(monkeypatch):
    monkeypatch.setattr(copies, "MOST_ELEMENTS", 100)
    x, large = normal(4, 4), normal(101)
    with pytest.warns(UserWarning) as caught, check_operators():
        torch.rand(2), x.to_sparse(), large.exp(), x.exp(), torch.rand(3)
    assert caught[0].filename == __file__ and str(caught[0].message).splitlines() == [
        "check_operators: 4 calls could not be judged",
        "  random: rand (2)",
        "  sparse or nested: _to_sparse (1)",
        "  too large: exp (1)",
    ]
    with pytest.warns(UserWarning, match="no operator ran"), check_operators():
        pass


def scribbles(op, x):
    y = op(x)
    x[0] = 7
    return y


def forgets_the_mean(op, x, weight, bias, mean, *others):
    return op(x, weight, bias, mean.clone(), *others)


def norm_batch(x):
    return F.batch_norm(x, torch.zeros(4), torch.ones(4), training=True)


def overruns(op, x, value):
    op(x.as_strided((x.numel() + 1,), (1,)), value)
    return x


def later(change):
    """Return a kernel whose last result is changed by this function."""

    def kernel(op, *args, **kwargs):
        *others, last = op(*args, **kwargs)
        return *others, change(last)

    return kernel


def convolve(x):
    F.conv1d(x[None], torch.ones(2, 4, 1), torch.ones(2, requires_grad=True)).sum().backward()


def unscale(x):
    found = torch.zeros(1)
    torch._amp_foreach_non_finite_check_and_unscale_([x, x[0] / 0], found, torch.tensor(0.5))


def update_scale(x):
    scale, count = torch.ones(1), torch.zeros(1, dtype=torch.int32)
    for found in (1.0, 0.0, 0.0):
        torch._amp_update_scale_(scale, count, torch.tensor([found]), 2.0, 0.5, 2)


def spoils_the_last(op, tensors, *args):
    op(tensors, *args)
    tensors[-1][-1] *= 1.001


@pytest.mark.parametrize(
    ("operator", "function", "kernel"),
    [
        ("mul_", lambda x: x.mul_(3), lambda op, x, y: op(x, y * 1.001)),
        ("mul_", lambda x: x.mul_(3), lambda op, x, y: x),
        (
            "add",
            lambda x: torch.add(x, 1, out=torch.empty(0)),
            lambda op, x, y, out: op(x, 2, out=out),
        ),
        ("exp", torch.exp, scribbles),
        ("exp", torch.exp, lambda op, x: op(x).double()),
        ("exp", torch.exp, lambda op, x: op(x).flatten()),
        ("exp", lambda x: x.T.exp(), lambda op, x: op(x.as_strided((4, 4), (4, 1)))),
        ("slice", lambda x: x[1:3], lambda op, x, dim, a, b: op(x, dim, a + 1, b + 1)),
        ("argmax", lambda x: x.argmax(0), lambda op, x, dim: x.argmin(dim)),
        ("_local_scalar_dense", lambda x: x[0, 0].item(), slightly_off),
        ("native_batch_norm", norm_batch, forgets_the_mean),
        ("_foreach_mul_", lambda x: torch._foreach_mul_([x[0], x[1]], 3.0), spoils_the_last),
        ("topk", lambda x: x.flatten().topk(9, sorted=False), lambda op, x, k, *a: op(-x, k, *a)),
        ("topk", lambda x: x.topk(2), later(lambda indices: indices.flip(1))),
        ("topk", lambda x: x.topk(2), later(lambda indices: indices + 4)),
        ("sort", lambda x: (x * 0).sort(), later(torch.zeros_like)),
        ("sort", lambda x: (x * 0).sort(stable=True), later(lambda indices: indices.flip(1))),
        ("max_pool2d_with_indices", lambda x: F.max_pool2d(x[None], 2), later(torch.zeros_like)),
        ("convolution_backward", convolve, later(lambda d_bias: None)),
        ("max", lambda x: x.max(0, keepdim=True), later(torch.flatten)),
        ("max", lambda x: x.max(0), later(lambda indices: indices[:0])),
        ("var_mean", lambda x: torch.var_mean(x, 0), later(torch.Tensor.bfloat16)),
        ("neg", lambda x: (x * 0).neg(), lambda op, x: x.detach()),
        ("clone", lambda x: x.T.contiguous(), lambda op, x, **_: op(x)),
        ("fill_", lambda x: x[1].fill_(7), overruns),
        ("mul", lambda x: [x.int() * n for n in (1, 1, 1, 1.0)], lambda op, x, n: op(x, int(n))),
        (
            "mm",
            lambda x: [y @ y for z in [torch.complex(x, x)] for y in (z, z, z, z.conj())],
            lambda op, *given: op(*(y.conj() if y.is_conj() else y for y in given)),
        ),
        (
            "_amp_foreach_non_finite_check_and_unscale_",
            unscale,
            lambda op, tensors, found, scale: op(tensors, found.clone(), scale),
        ),
        ("_amp_update_scale_", update_scale, lambda op, *given: op(*given[:-1], 3)),
    ],
)
def test_each_kind_of_call_passes_when_right_and_fails_when_wrong(operator, function, kernel):
    x = normal(4, 4)
    assert wrong_in(lambda: function(x.clone())) == []
    assert wrong_in(lambda: function(x.clone()), **{operator: kernel}) == [operator]


def from_the_end(op, x, *args, **kwargs):
    values, indices = op(x.flip(-1), *args, **kwargs)
    return values, x.shape[-1] - 1 - indices


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
@pytest.mark.parametrize(
    ("operator", "args"), [("sort", ()), ("topk", (3,)), ("kthvalue", (2,)), ("median", (0,))]
)
def test_a_device_may_break_a_tie_in_its_own_way(operator, args, dtype):
    x = torch.tensor([1, 3, 3, 0, 3, 1, 1, 2] * 3, dtype=dtype)
    assert wrong_in(lambda: getattr(x, operator)(*args), **{operator: from_the_end}) == []


def test_an_argument_may_change_if_it_shares_the_memory_that_is_written():
    x, sparse = normal(3, 4), normal(3).to_sparse().values()
    assert wrong_in(lambda: (torch.add(x[0], 1, out=x[0]), x.data.mul_(x), sparse.exp())) == []


def test_a_call_is_not_blamed_for_what_another_writes_beside_its_view():
    x = torch.zeros(2, 4)

    def beside_another(op, view, value):
        x[1] += 1
        return op(view, value)

    assert wrong_in(lambda: x[0].fill_(7), fill_=beside_another) == []


def test_a_result_that_pytorch_leaves_open_is_counted_and_not_blamed():
    def saturates(op, x, **options):
        return op(x.clamp(0, 255), **options)

    x = torch.tensor([-3.0, 300.0])
    with watched(_to_copy=saturates) as check:
        x.to(torch.uint8)
        torch._foreach_add_([x, x], 1.0)
    assert not check.wrong and [name for name, _ in check.unjudged] == ["_to_copy", "_foreach_add_"]
    assert wrong_in(lambda: x.to(torch.int32), _to_copy=saturates) == ["_to_copy"]


def test_the_nearest_element_is_judged_unless_rounding_chooses_it():
    x = normal(1, 1, 26)
    with watched() as check:
        # Element 11 lies at 13 exactly, but a little before it in float32.
        F.interpolate(x, 22)
    assert not check.wrong and [name for name, _ in check.unjudged] == ["upsample_nearest1d"]
    wrong = wrong_in(lambda: F.interpolate(x, 23), upsample_nearest1d=slightly_off)
    assert wrong == ["upsample_nearest1d"]


@pytest.mark.parametrize("has_last", [False, True])
def test_a_wrong_size_that_a_bag_keeps_shows_in_its_gradient(has_last):
    def miscounts(op, *args):
        result, bags, sizes, largest = op(*args)
        return result, bags, sizes + 1, largest

    bag = nn.EmbeddingBag(5, 3, padding_idx=1, include_last_offset=has_last)

    def step():
        bag(torch.tensor([0, 1, 4, 4, 2]), torch.tensor([0, 3, 3, 5])).sum().backward()

    assert wrong_in(step) == []
    assert wrong_in(step, _embedding_bag=miscounts) == ["_embedding_bag_backward"]


def test_a_wrong_table_that_ctc_keeps_shows_in_its_gradient():
    x = normal(6, 1, 4).log_softmax(2).requires_grad_()

    def step():
        F.ctc_loss(x, torch.tensor([[1, 2]]), [5], [2]).backward()

    assert wrong_in(step) == []
    assert wrong_in(step, _ctc_loss=later(lambda table: table + 0.1)) == ["_ctc_loss_backward"]


def test_a_custom_operator_that_draws_is_counted_and_leaves_the_generator_as_it_would():
    @torch.library.custom_op("test_block::noisy", mutates_args=())
    def noisy(x: torch.Tensor) -> torch.Tensor:
        return x + torch.rand_like(x)

    def states(block):
        torch.manual_seed(0)
        with block as check:
            noisy(torch.ones(3))
        return check, torch.get_rng_state()

    (check, found), (_, expected) = states(watched()), states(Device())
    assert torch.equal(found, expected) and [*check.unjudged] == [("test_block.noisy", "random")]


def test_the_block_runs_to_its_end_if_judging_fails(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("pytest_devmatrix.operator_check.judging._judge_as_the_cpu", exhausted)
    x = normal(4)
    with watched() as check:
        x.exp()
    assert [*check.unjudged] == [("exp", "judging it raised MemoryError")]


def test_only_the_first_wrong_calls_of_an_operator_keep_their_tensors():
    with watched(exp=slightly_off) as check:
        for size in range(1, TIMES + 3):
            torch.ones(size).exp()
    assert [bool(call.arguments) for call in check.wrong] == [True] * TIMES + [False] * 2


def test_a_block_in_another_thread_does_not_stop_this_one():
    barrier = threading.Barrier(2, timeout=60)

    def other():
        with watched():
            barrier.wait(), barrier.wait()

    def step():
        (thread := threading.Thread(target=other)).start()
        barrier.wait(), torch.ones(2).exp(), barrier.wait()
        thread.join()

    assert wrong_in(step, exp=slightly_off) == ["exp"]


@pytest.mark.parametrize("options", [{"nesterov": True}, {"dampening": 0.2, "maximize": True}])
def test_fused_sgd_is_judged(options):
    weight = normal(5, 3).requires_grad_()
    weight.grad = normal(5, 3, seed=1)
    step = torch.optim.SGD([weight], 0.1, 0.9, weight_decay=0.1, fused=True, **options).step
    assert wrong_in(lambda: (step(), step())) == []
    spoiled = wrong_in(step, _fused_sgd_=lambda op, *a, **k: op(*a, **k | {"momentum": 0.91}))
    assert spoiled == ["_fused_sgd_"]


def test_a_subclass_with_no_dispatch_of_its_own_is_judged():
    class Tagged(torch.Tensor):
        pass

    x = normal(2, 4).as_subclass(Tagged)
    with watched(exp=slightly_off) as check:
        nn.LazyLinear(3)(x.exp())
    assert [call.operator for call in check.wrong] == ["exp"]


def test_an_operator_is_seen_inside_a_composite_one_in_inference_mode():
    x = normal(4, 4)
    assert wrong_in(torch.inference_mode()(lambda: F.linear(x, x)), mm=slightly_off) == ["mm"]


@pytest.mark.parametrize("optimizer", [torch.optim.Adam, torch.optim.AdamW])
def test_a_fused_optimizer_is_judged(optimizer):
    weight = normal(5, 3).requires_grad_()
    weight.grad = normal(5, 3, seed=1)
    step = optimizer([weight], 0.1, weight_decay=0.1, amsgrad=True, maximize=True, fused=True).step
    name = f"_fused_{optimizer.__name__.lower()}_"
    assert wrong_in(lambda: (step(), step())) == []
    assert wrong_in(step, **{name: lambda op, *a, **k: op(*a, **k | {"beta2": 0.99})}) == [name]


def test_a_custom_operator_is_held_to_its_kernel_for_the_cpu():
    @torch.library.custom_op("test_block::sum", mutates_args=(), device_types="cpu")
    def cube(x: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(x.numpy() ** 3)

    x = normal(5)
    assert wrong_in(lambda: cube(x)) == []
    assert wrong_in(lambda: cube(x), sum=slightly_off) == ["test_block.sum"]


def test_either_of_two_writes_to_one_element_may_win():
    def backwards(op, x, dim, index, source):
        return op(x, dim, index.flip(0), source.flip(0))

    x, twice, once = normal(3), torch.tensor([0, 0, 1]), torch.tensor([2, 0, 1])
    with watched(scatter=backwards) as check:
        x.scatter(0, twice, x)
    assert not check.wrong and [*check.unjudged] == [("scatter", "writes twice to one element")]
    assert wrong_in(lambda: x.scatter(0, once, x), scatter=slightly_off) == ["scatter"]


def test_a_result_may_be_as_coarse_as_the_cpu_s_and_the_others_stay_tight():
    def spoils_d_x(op, *args):
        d_x, *others = op(*args)
        return d_x * 1.02, *others

    x, g = (normal(100, 8, dtype=torch.bfloat16, seed=seed).requires_grad_() for seed in (0, 1))
    norm = nn.LayerNorm(8, dtype=torch.bfloat16)

    def step():
        torch.autograd.grad(norm(x), [x, *norm.parameters()], g)

    assert wrong_in(step) == []
    # The CPU has another kernel for a cotangent that is a broadcast.
    batch_norm = nn.BatchNorm1d(8, dtype=torch.bfloat16)
    with watched() as check:
        batch_norm(x[:4]).sum().backward()
    assert not check.wrong
    assert wrong_in(step, native_layer_norm_backward=spoils_d_x) == ["native_layer_norm_backward"]


def in_tf32(op, a, b):
    return op(*((x.view(torch.int32) & -(2**13)).view(torch.float32) for x in (a, b)))


def test_tf32_passes_only_if_it_is_declared_or_switched_on():
    a, b = normal(20, 30), normal(30, 20, seed=1)
    hint = r"check_operators\(arithmetic='tf32'\)"
    with pytest.raises(AssertionError, match=hint), Device(mm=in_tf32), check_operators():
        a @ b
    with Device(mm=in_tf32), check_operators(arithmetic="tf32"):
        a @ b
    with float32_precision(torch, "ieee"):
        torch.set_float32_matmul_precision("high")
        assert wrong_in(lambda: a @ b, mm=in_tf32) == []
    with pytest.raises(ValueError, match="unknown arithmetic 'tf'"):
        check_operators(arithmetic="tf")


def test_cuda_s_switches_allow_by_default_what_its_libraries_do():
    def in_parts(op, a, b):
        parts = [op(x, y) for x, y in zip(a.chunk(4, 1), b.chunk(4), strict=True)]
        return torch.stack(parts).sum(0)

    assert switches.format_allowed("convolution_backward", "float32", "cuda") == "tf32"
    assert switches.format_allowed("convolution", "float32", "xla") is None
    assert switches.format_allowed("mm", "float32", "cuda") is None
    a, b = normal(16, 256, dtype=torch.bfloat16), normal(256, 16, dtype=torch.bfloat16, seed=1)
    assert wrong_in(lambda: a @ b, mm=in_parts) == ["mm"]
    allowed = switches.arithmetic_allowed("mm", "bfloat16", "cuda")
    with Device(mm=in_parts), check_operators(arithmetic=allowed):
        a @ b


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_device_s_own_attention_is_judged_whatever_it_keeps_for_the_gradient(dtype):
    q, k, v, g = (normal(1, 2, 5, 8, dtype=dtype, seed=seed) for seed in range(4))
    bias, junk = normal(1, 2, 5, 5, dtype=dtype), torch.zeros(3)
    wide = [x.double().requires_grad_() for x in (q, k, v, bias)]
    exact = ((wide[0] @ wide[1].mT) / 8**0.5 + wide[3]).softmax(-1) @ wide[2]
    out, *gradients = (
        y.detach().to(dtype) for y in (exact, *torch.autograd.grad(exact, wide, g.double()))
    )
    name = "_scaled_dot_product_efficient_attention"

    def both():
        getattr(aten, name)(q, k, v, bias, True)
        getattr(aten, f"{name}_backward")(g, q, k, v, bias, out, junk, junk, junk, 0.0, [True] * 4)

    def kernels(forward, backward):
        return {
            name: lambda *_: (forward, junk, junk, junk),
            f"{name}_backward": lambda *_: backward,
        }

    assert wrong_in(both, **kernels(out, gradients)) == []
    spoiled = kernels(out * 1.1, (*gradients[:3], gradients[3] * 1.1))
    assert wrong_in(both, **spoiled) == [name, f"{name}_backward"]


def test_only_the_innermost_block_judges_and_no_reference_is_judged():
    x = normal(4)
    with watched(exp=slightly_off) as outer:
        with pytest.raises(AssertionError, match="exp"), check_operators():
            x.exp()
        check_kernel(torch.sin, lambda x: (x - torch.pi / 2).cos() * 1 + 0 * x, (x,))
    names = {operator for operator, *_ in outer.judged}
    assert not outer.wrong and "sin" in names and not names & {"exp", "cos"}


def test_tensors_with_no_values_and_compiled_code_run_as_usual():
    x = normal(3, 3)
    with warnings.catch_warnings(action="ignore"), check_operators():
        with torch._subclasses.FakeTensorMode():
            assert (torch.ones(3) + 1).shape == (torch.ones(3, device="meta") + 1).shape
        assert torch.equal(torch.compile(torch.sin, fullgraph=True, backend="eager")(x), x.sin())
