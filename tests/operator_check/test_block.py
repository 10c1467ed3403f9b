"""Which calls `check_operators` judges, and what it says when its block ends."""

import gc
import re
import threading
import warnings
import weakref

import pytest

from pytest_devmatrix import check_kernel, check_operators

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


from support.operators import Device, normal, slightly_off, watched, wrong_in  # noqa: E402

from pytest_devmatrix.operator_check import copies, watching  # noqa: E402
from pytest_devmatrix.operator_check.watching import TIMES  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:check_operators")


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


def test_the_arrays_of_judged_calls_are_freed_without_python_s_collector(monkeypatch):
    copied, judge_call = [], watching.judge_call

    def judge(call, *others):
        copied.append(weakref.ref(call.arguments["self"]))
        return judge_call(call, *others)

    monkeypatch.setattr(watching, "judge_call", judge)
    monkeypatch.setattr(watching, "_MOST_UNCOLLECTED", 100)
    x = normal(30)
    gc.disable()
    try:
        with watched():
            x.exp(), x.sin()
    finally:
        gc.enable()
    assert [x() for x in copied] == [None, None]
