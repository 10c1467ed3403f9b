"""References for the fused steps of training, which PyTorch does not spell with other operators.

Each takes the operator's arguments by name and changes them in place.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch


def _wide(x: Any) -> Any:
    """Return the tensor in float32 at least, in which a fused kernel computes."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _gradients(*, grads: Sequence[Any], grad_scale: Any, found_inf: Any, **given: Any) -> list[Any]:
    """Unscale the gradients, and return those that a step follows: none after an overflow."""
    if found_inf is not None and found_inf:
        return []
    unscaled = [_wide(g) if grad_scale is None else _wide(g) / grad_scale for g in grads]
    for stored, g in zip(grads, unscaled, strict=True):
        stored.copy_(g)
    return [-g if given["maximize"] else g for g in unscaled]


def _adam(*, is_decoupled: bool, lr: Any, beta1: float, beta2: float, **given: Any) -> None:
    decay = given["weight_decay"]
    for place, g in enumerate(_gradients(**given)):
        stored = [given[key][place] for key in ("self", "exp_avgs", "exp_avg_sqs")]
        (x, mean, square), step = map(_wide, stored), given["state_steps"][place]
        x, g = (x - lr * decay * x, g) if is_decoupled else (x, g + decay * x)
        mean, square = beta1 * mean + (1 - beta1) * g, beta2 * square + (1 - beta2) * g * g
        largest = square
        if given["amsgrad"]:
            largest = square.maximum(given["max_exp_avg_sqs"][place])
            given["max_exp_avg_sqs"][place].copy_(largest)
        size = (largest / (1 - beta2**step)).sqrt() + given["eps"]
        x = x - lr / (1 - beta1**step) * mean / size
        for target, y in zip(stored, (x, mean, square), strict=True):
            target.copy_(y)


def _sgd(*, lr: Any, momentum: float, momentum_buffer_list: Sequence[Any], **given: Any) -> None:
    for place, g in enumerate(_gradients(**given)):
        x = _wide(given["self"][place])
        g = speed = g + given["weight_decay"] * x
        if momentum:
            stored = momentum_buffer_list[place]
            if not given["is_first_step"]:
                speed = momentum * _wide(stored) + (1 - given["dampening"]) * g
            stored.copy_(speed)
        given["self"][place].copy_(x - lr * (g + momentum * speed if given["nesterov"] else speed))


def _unscale(*, self: Sequence[Any], found_inf: Any, inv_scale: Any) -> None:
    for g in self:
        if not g.isfinite().all():
            found_inf.fill_(1)
        g.copy_(_wide(g) * inv_scale.reshape(()))


def _update_scale(*, self: Any, growth_tracker: Any, found_inf: Any, **given: Any) -> None:
    if found_inf:
        self.mul_(given["scale_backoff_factor"])
        growth_tracker.zero_()
    elif growth_tracker.add_(1) == given["growth_interval"]:
        if (grown := self * given["scale_growth_factor"]) <= torch.finfo(self.dtype).max:
            self.copy_(grown)
        growth_tracker.zero_()


STEPS: Mapping[str, Callable[..., None]] = {
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_amp_update_scale_": _update_scale,
    "_fused_adam_": partial(_adam, is_decoupled=False),
    "_fused_adamw_": partial(_adam, is_decoupled=True),
    "_fused_sgd_": _sgd,
}
