"""What `check_operators` demands of each kind of operator, and what it leaves to a device."""

import pytest

torch = pytest.importorskip("torch")
nn, F, aten = torch.nn, torch.nn.functional, torch.ops.aten

from support.operators import Device, normal, slightly_off, watched, wrong_in  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:check_operators")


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


@pytest.mark.parametrize("options", [{"nesterov": True}, {"dampening": 0.2, "maximize": True}])
def test_fused_sgd_is_judged(options):
    weight = normal(5, 3).requires_grad_()
    weight.grad = normal(5, 3, seed=1)
    step = torch.optim.SGD([weight], 0.1, 0.9, weight_decay=0.1, fused=True, **options).step
    assert wrong_in(lambda: (step(), step())) == []
    spoiled = wrong_in(step, _fused_sgd_=lambda op, *a, **k: op(*a, **k | {"momentum": 0.91}))
    assert spoiled == ["_fused_sgd_"]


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
