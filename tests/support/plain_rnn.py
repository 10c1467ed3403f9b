"""Recurrent kernels as their authors write them, in PyTorch, with a switch for each mistake.

Everything is computed in the input's dtype, 16-bit too, and the gradients come from autograd.
"""

import torch
from support.kernels import device_named

from pytest_devmatrix.cases.autodiff import autodiff_of, vjp_of
from pytest_devmatrix.judge import trees
from reference_ops import ClippedLSTMCell, GRUCell, RNNCell, StackedCells


def with_gradient_of(value, other):
    return value.detach() + (other - other.detach())


def rounded_to_tf32(x):
    bits = (x.detach().contiguous().view(torch.int32) + 0x1000) & ~0x1FFF
    return with_gradient_of(bits.view(torch.float32), x)


class PlainRNN:
    def __init__(self, mistake=None):
        self.mistake = mistake
        self.scratch = {}

    def kernel(self, op, phase):
        forward = self.bidirectional_rnn if op == "bidirectional_rnn" else self.rnn
        if phase == "forward":
            return forward
        return vjp_of(autodiff_of(device_named("torch-cpu")), forward)

    def pick(self, right, **wrong):
        """`right`, unless our mistake is among `wrong`, which are functions."""
        return wrong[self.mistake]() if self.mistake in wrong else right

    def product(self, a, b):
        if b.ndim == 1:
            gates = len(b) // a.shape[1]
            return b * self.pick(
                a.repeat(1, gates), indy_interleaved=lambda: a.repeat_interleave(gates, 1)
            )
        return self.pick(
            a @ b,
            tf32=lambda: rounded_to_tf32(a) @ rounded_to_tf32(b),
            single=lambda: (a.float() @ b.float()).to(a.dtype),
            narrow_sum=lambda: sum(a[:, k, None] * b[k] for k in range(len(b))),
            narrow_weight_gradient=lambda: torch.stack([row @ b for row in a]) if len(a) else a @ b,
            tail_of_16_dropped=lambda: (
                a[:, : len(b) // 16 * 16 or None] @ b[: len(b) // 16 * 16 or None]
            ),
        )

    def sigmoid(self, a):
        return self.pick(
            torch.sigmoid(a),
            hard_sigmoid=lambda: (0.2 * a + 0.5).clamp(0, 1),
            sigmoid_overflows=lambda: a.exp() / (1 + a.exp()),
            gate_inputs_clamped=lambda: torch.sigmoid(a.clamp(-3, 3)),
        )

    def tanh(self, a):
        return self.pick(
            torch.tanh(a),
            tanh_overflows=lambda: ((2 * a).exp() - 1) / ((2 * a).exp() + 1),
            tanh_in_single=lambda: a.float().tanh().to(a.dtype),
            nan_dropped=lambda: torch.tanh(a.nan_to_num()),
        )

    def step(self, cell, x, state):
        h, c = state if isinstance(state, tuple) else (state, None)
        from_x, from_h = self.product(x, cell.w), self.product(h, cell.r)
        if getattr(cell, "b", None) is not None:
            from_x = from_x + self.pick(
                cell.b, bias_twice=lambda: 2 * cell.b, no_bias_gradient=cell.b.detach
            )
        if isinstance(cell, GRUCell):
            return self.gru(cell, from_x, from_h, h)
        a = from_x + from_h
        if isinstance(cell, RNNCell):
            if cell.activation == "tanh":
                return self.tanh(a)
            return self.pick(
                a.relu(),
                relu6=lambda: a.clamp(0, 6),
                relu_gradient_unmasked=lambda: with_gradient_of(a.relu(), a),
            )
        i, f, g, o = a.chunk(4, 1)
        f, g = self.pick((f, g), gate_order=lambda: (g, f))
        if not isinstance(cell, ClippedLSTMCell):
            return self.lstm(cell, i, f, g, o, c)
        kept = self.sigmoid(f) * c
        total = self.pick(kept.clamp(-1, 1), no_inner_clip=lambda: kept) + self.sigmoid(
            i
        ) * self.tanh(g)
        c = self.pick(total.clamp(-1, 1), no_outer_clip=lambda: total)
        return (self.sigmoid(o) * c).clamp(-1, 1), c

    def gru(self, cell, from_x, from_h, h):
        bias = 0 if cell.recurrent_bias is None else cell.recurrent_bias
        from_x, bias = self.pick((from_x, bias), biases_merged=lambda: (from_x + bias, 0))
        (x_z, x_r, x_n), (h_z, h_r, h_n) = from_x.chunk(3, 1), (from_h + bias).chunk(3, 1)
        z, r = self.sigmoid(x_z + h_z), self.sigmoid(x_r + h_r)
        z, r = self.pick((z, r), gate_order=lambda: (r, z), update_inverted=lambda: (1 - z, r))
        if self.pick(cell.reset_after, other_gru=lambda: False, always_reset_after=lambda: True):
            n = self.tanh(x_n + self.pick(r, no_reset_gradient=r.detach) * h_n)
        else:
            n = self.tanh(x_n + (self.product(r * h, cell.r) + bias).chunk(3, 1)[2])
        return z * h + (1 - z) * n

    def lstm(self, cell, i, f, g, o, c):
        peep_i, peep_f, peep_o = (0, 0, 0) if cell.peepholes is None else cell.peepholes
        peep_f, peep_o = self.pick((peep_f, peep_o), peephole_order=lambda: (peep_o, peep_f))
        shift = self.pick(cell.forget_bias, forget_bias_of_1=lambda: bool(cell.forget_bias))
        f = self.pick(
            self.sigmoid(f + peep_f * c + shift),
            forget_bias_after_sigmoid=lambda: self.sigmoid(f + peep_f * c) + shift,
        )
        new = unclipped = f * c + self.sigmoid(i + peep_i * c) * self.tanh(g)
        if limit := cell.cell_clip:
            new = self.pick(
                unclipped.clamp(-limit, limit),
                clip_above_only=lambda: unclipped.clamp(max=limit),
                clip_gradient_unmasked=lambda: with_gradient_of(
                    unclipped.clamp(-limit, limit), unclipped
                ),
            )
        seen = self.pick(
            new,
            peephole_sees_old_c=lambda: c,
            peephole_sees_unclipped_c=lambda: unclipped,
            no_peephole_path=new.detach,
        )
        h = self.sigmoid(o + peep_o * seen) * self.tanh(new)
        return h, self.pick(new, unclipped_c_kept=lambda: unclipped)

    def layer(self, cell, steps, state, taken, reverse, carry):
        gates = 1 if isinstance(cell, RNNCell) else 3 if isinstance(cell, GRUCell) else 4
        zeros = cell.w.new_zeros(len(taken), cell.w.shape[1] // gates)
        blank = (zeros, zeros) if gates == 4 else zeros
        if state is None:
            state = self.pick(blank, stale_state=lambda: self.scratch.get(zeros.shape, blank))
        state = self.pick(
            state,
            state_ignored=lambda: blank,
            initial_c_ignored=lambda: (state[0], zeros),
            no_state_gradient=lambda: trees.map_arrays(torch.detach, state),
        )
        last = self.pick(state[0] if gates == 4 else state, carry_starts_at_zero=lambda: zeros)
        outputs = [None] * len(steps)
        for count, t in enumerate(sorted(range(len(steps)), reverse=reverse)):
            live = taken[:, t, None]
            multiplies = self.mistake in ("padding_multiplied", "state_blended")
            x = live * steps[t] if multiplies else torch.where(live, steps[t], 0)
            if self.mistake == "truncated_at_16" and count % 16 == 15:
                state = trees.map_arrays(torch.detach, state)
            new = self.step(cell, x, state)
            h = new[0] if gates == 4 else new
            last = torch.where(live, h, last if carry else zeros)
            outputs[t] = with_gradient_of(last, h) if self.mistake == "cotangent_unmasked" else last
            state = self.next_state(live, new, state)
        self.scratch[zeros.shape] = trees.map_arrays(torch.detach, state)
        return outputs, self.pick(state, final_cotangent_ignored=lambda: self.scratch[zeros.shape])

    def next_state(self, live, new, old):
        if isinstance(new, tuple):
            h, c = (self.next_state(live, *pair) for pair in zip(new, old, strict=True))
            return h, self.pick(c, c_moves_when_masked=lambda: new[1])
        return self.pick(
            torch.where(live, new, old),
            state_blended=lambda: live * new + ~live * old,
            state_moves_when_masked=lambda: new,
            state_zeroed_when_masked=lambda: torch.where(live, new, 0),
            no_gradient_through_padding=lambda: torch.where(live, new, old.detach()),
        )

    def rnn(
        self,
        cell,
        x,
        state=None,
        *,
        lengths=None,
        mask=None,
        reverse=False,
        time_major=False,
        masked_output="zero",
        memory="store",
    ):
        is_list = isinstance(x, list)
        whole = torch.stack(x, 1) if is_list else x.transpose(0, 1) if time_major else x
        batch, time, _ = whole.shape
        if self.mistake == "strides_ignored" and not is_list and not time_major:
            whole = x.as_strided(x.shape, (time * x.shape[2], x.shape[2], 1), 0)
        if self.mistake == "weights_detached_on_recompute" and memory != "store":
            cell = trees.map_arrays(torch.detach, cell)
        taken = self.taken(batch, time, lengths, mask, reverse, time_major)

        is_stack = isinstance(cell, StackedCells)
        cells = cell.cells if is_stack else [cell]
        states = [None] * len(cells) if state is None else state if is_stack else [state]
        states = self.pick(states, first_layer_s_state=lambda: [states[0]] * len(cells))
        steps, finals = whole.unbind(1), []
        for index, (layer, start) in enumerate(zip(cells, states, strict=True)):
            backwards = reverse and not (index and self.mistake == "only_first_layer_reversed")
            steps, final = self.layer(
                layer, steps, start, taken, backwards, masked_output == "carry"
            )
            finals.append(final)
        if reverse and self.mistake == "outputs_left_reversed":
            steps = steps[::-1]
        if self.mistake == "input_overwritten":
            whole.detach()[:, :1] = 0
        final = tuple(finals) if is_stack else finals[0]
        if is_list:
            return steps, final
        if not time:
            return whole.new_zeros(batch, 0, next(trees.arrays(finals[-1]))[1].shape[1]), final
        outputs = torch.stack(steps, 0 if time_major else 1)
        if not batch and self.mistake == "empty_batch_flattened":
            return outputs.flatten(), final
        return outputs, final

    def taken(self, batch, time, lengths, mask, reverse, time_major):
        if mask is not None:
            return self.pick(
                mask,
                mask_read_as_lengths=lambda: torch.arange(time) < mask.sum(1)[:, None],
                mask_read_time_major=lambda: mask.T if time_major and batch == time else mask,
            )
        if lengths is None or (reverse and self.mistake == "reversed_through_padding"):
            return torch.ones(batch, time, dtype=torch.bool)
        lengths = self.pick(
            lengths,
            length_0_runs_once=lambda: lengths.clamp(min=1),
            lengths_sorted=lambda: lengths.sort(descending=True)[0],
        )
        return torch.arange(time) < lengths[:, None]

    def bidirectional_rnn(self, forward, backward, x, state=None, *, merge="concat", **options):
        first, second = state or (None, None)
        second = self.pick(second, backward_gets_forward_s_state=lambda: first)
        ahead, first = self.rnn(forward, x, first, **options)
        if self.mistake == "backward_does_not_carry":
            options.pop("masked_output", None)
        back, second = self.rnn(backward, x, second, reverse=True, **options)
        merged = {
            "concat": lambda a, b: torch.cat(self.pick((a, b), halves_swapped=lambda: (b, a)), -1),
            "sum": torch.add,
            "mul": lambda a, b: self.pick(
                a * b, mul_gradient_of_sum=lambda: with_gradient_of(a * b, a + b)
            ),
            "ave": lambda a, b: (a + b) / self.pick(2, ave_is_sum=lambda: 1),
        }.get(merge)
        if merged is None:
            return self.pick((ahead, back), pair_swapped=lambda: (back, ahead)), (first, second)
        outputs = list(map(merged, ahead, back)) if isinstance(x, list) else merged(ahead, back)
        return outputs, (first, second)
