"""`check_operators` on the stand-in accelerator: alarms, planted faults, and the time it adds."""

import argparse
import sys
import warnings
from functools import partial
from pathlib import Path

import torch
from _models import step_of
from _timing import best_times
from torch.utils._python_dispatch import TorchDispatchMode

from pytest_devmatrix import check_operators
from pytest_devmatrix.core.running_cell import Allowance
from pytest_devmatrix.operator_check.watching import OperatorCheck

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "fakes" / "accelerator"))
import fake_accelerator
from fake_accelerator.faults import TILE, past_tile, slightly_large

DTYPES = (torch.float32, torch.bfloat16)


def tail_unwritten(y):
    y[..., TILE:] = 0


def last_element_doubled(y):
    y[(-1,) * y.ndim] *= 2


def last_row_repeated(y):
    if y.ndim > 1 and y.shape[-2] > 1:
        y[..., -1, :] = y[..., -2, :]


def in_float16(y):
    return y.half()


def tail_2_percent(y):
    y[..., TILE:] *= 1.02


# Each operator has a fault, and the place of the result that gets it if not all do.
FAULTS = {
    "transformer": {
        "embedding": (past_tile, None),
        "native_layer_norm": (slightly_large, 0),
        "addmm": (past_tile, None),
        "mm": (last_element_doubled, None),
        "bmm": (slightly_large, None),
        "_safe_softmax": (tail_2_percent, None),
        "silu": (past_tile, None),
        "gelu": (in_float16, None),
        "rsqrt": (slightly_large, None),
        "_log_softmax": (tail_2_percent, None),
        "nll_loss_forward": (slightly_large, 0),
        "_log_softmax_backward_data": (past_tile, None),
        "_softmax_backward_data": (tail_unwritten, None),
        "gelu_backward": (slightly_large, None),
        "silu_backward": (last_row_repeated, None),
        "native_layer_norm_backward": (past_tile, 1),
        "embedding_dense_backward": (tail_2_percent, None),
        "sum": (tail_unwritten, None),
    },
    "convolutional": {
        "convolution": (past_tile, None),
        "native_batch_norm": (tail_2_percent, 0),
        "max_pool2d_with_indices": (last_row_repeated, 0),
        "native_group_norm": (slightly_large, 0),
        "avg_pool2d": (tail_unwritten, None),
        "tanh": (in_float16, None),
        "convolution_backward": (slightly_large, 1),
        "native_batch_norm_backward": (past_tile, 0),
        "native_group_norm_backward": (last_element_doubled, 2),
        "threshold_backward": (tail_2_percent, None),
        "hardswish_backward": (slightly_large, None),
        "_adaptive_avg_pool2d_backward": (last_element_doubled, None),
    },
}


def checked(step):
    with OperatorCheck(lambda *_: Allowance()) as check:
        step()
    return check


def without_faults():
    print("| Model | dtype | Distinct calls | Not judged | Alarms |\n|---|---|---|---|---|")
    is_bad = False
    for model in FAULTS:
        for dtype in DTYPES:
            check = checked(step_of(model, "npu", dtype))
            distinct, unjudged = len(check.times), check.unjudged.total()
            print(f"| {model} | {dtype} | {distinct} | {unjudged} | {len(check.wrong)} |")
            is_bad |= bool(check.wrong) or unjudged > 0.05 * distinct
    return is_bad


def is_named_first(model, dtype, operator):
    """Return ``None`` if rounding to the dtype undoes the fault, so that no value changes."""
    (spoiler, result), changes = FAULTS[model][operator], []

    def spoil(y):
        before, spoiled = y.clone(), spoiler(y)
        changes.append(not torch.equal(before, (y if spoiled is None else spoiled).to(y.dtype)))
        return spoiled

    step = step_of(model, "npu", dtype)
    with fake_accelerator.planted(operator, spoil, result=result):
        wrong = checked(partial(step, updates=False)).wrong
    return [call.operator for call in wrong[:1]] == [operator] if any(changes) else None


def with_faults():
    print("\n| dtype | Faults that change a value | Named first | Missed |\n|---|---|---|---|")
    is_bad = False
    for dtype in DTYPES:
        found = {x: is_named_first(model, dtype, x) for model in FAULTS for x in FAULTS[model]}
        missed = [operator for operator, is_first in found.items() if is_first is False]
        named = sum(map(bool, found.values()))
        print(f"| {dtype} | {named + len(missed)} | {named} | {', '.join(missed)} |")
        is_bad |= len(missed) > 1 or (dtype == torch.float32 and named < 29)
    return is_bad


class Idle(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return op(*args, **(kwargs or {}))


def added_time():
    step = partial(step_of("transformer", "cpu", torch.float32), updates=False)
    times = {"idle": [], "checked": []}
    for _ in range(3):
        for name, block in (("idle", Idle), ("checked", check_operators)):
            with block():
                # The first steps meet every call as often as it is judged.
                times[name] += best_times([step], 30)
    ratio = min(times["checked"]) / min(times["idle"])
    print(f"\nA step with no new calls takes {ratio:.2f} times as long as under an idle mode.")
    return ratio > 1.5


def main():
    parts = {"alarms": without_faults, "faults": with_faults, "time": added_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    fake_accelerator.load()
    return sum(part() for name, part in parts.items() if only in (None, name))


if __name__ == "__main__":
    sys.exit(main())
