"""Random triggers: the conditions on a call under which a planted fault shows.

Nothing here knows how the search draws. A trigger is kept if some case meets it that costs no more
than the dearest case of the op's full catalogue.
"""

import random
from dataclasses import dataclass
from itertools import product
from typing import Any

from pytest_devmatrix.cases.spec import each_axis

# The hidden widths of ResNet, BERT, ViT, GPT-2 and Llama.
WIDTHS = (64, 96, 128, 192, 256, 384, 512, 768, 1024, 1280, 2048, 3072, 4096)


@dataclass(frozen=True)
class Condition:
    name: str
    kind: str
    value: Any
    modulus: int = 0

    def __str__(self):
        modulus = f" % {self.modulus}" if self.modulus else ""
        return f"{self.name}{modulus} {'>' if self.kind == 'above' else '=='} {self.value}"

    def holds(self, spec):
        if self.kind == "setting":
            return {**spec.options, "view": spec.view, "values": spec.values}[
                self.name
            ] == self.value
        return any(map(self.accepts, each_axis(spec.sizes.get(self.name, ()))))

    def accepts(self, n):
        if self.kind == "above":
            return n > self.value
        if self.kind == "equal":
            return n == self.value
        # A tail after at least one whole tile.
        return n >= self.modulus and n % self.modulus == self.value

    def examples(self):
        """Its least values."""
        if self.kind == "setting":
            return [self.value]
        if self.kind == "above":
            return range(self.value + 1, self.value + 5)
        return [self.value + self.modulus * i for i in ((1, 2, 3) if self.modulus else (0,))]


@dataclass(frozen=True)
class Trigger:
    op: Any
    dtype: str
    phase: str
    conditions: tuple[Condition, ...]

    def __str__(self):
        conditions = " and ".join(map(str, self.conditions))
        return f"{self.op.name} {self.phase} {self.dtype}: {conditions}"

    def holds(self, spec):
        return all(condition.holds(spec) for condition in self.conditions)


def triggers(ops, count, seed):
    """`ops` is a list of families, so that a family of many ops counts no more than another."""
    rng, found = random.Random(seed), []
    while len(found) < count:
        op = rng.choice(rng.choice(ops))
        dtype, phase = rng.choice(op.dtypes), rng.choice(op.phases)
        conditions = [_condition(op.plainest.space, rng) for _ in range(rng.choice((1, 2)))]
        if None in conditions or len({each.name for each in conditions}) < len(conditions):
            continue
        trigger = Trigger(op, dtype, phase, tuple(conditions))
        if _can_be_met(trigger):
            found.append(trigger)
    return found


def _condition(space, rng):
    about = rng.choice(("size", "size", "size", "option", "view", "values"))
    if about != "size":
        settings = {"view": {"view": space.views}, "values": {"values": space.values}}
        choices = [(n, v) for n, v in settings.get(about, space.options).items() if len(v) > 1]
        if not choices:
            return None
        name, values = rng.choice(choices)
        return Condition(name, "setting", rng.choice(values[1:]))
    name, tile = rng.choice(list(space.sizes)), rng.choice((4, 8, 16, 32, 64))
    return rng.choice(
        [
            Condition(name, "above", 2 ** rng.randint(3, 16)),
            Condition(name, "above", round(2 ** rng.uniform(3, 16))),
            Condition(name, "equal", rng.choice((1, rng.choice(WIDTHS)))),
            Condition(name, "tail", rng.choice((0, 1, tile - 1, rng.randrange(tile))), tile),
        ]
    )


def _can_be_met(trigger):
    cases = [spec for spec in trigger.op.cases("full") if spec.runs(trigger.dtype, trigger.phase)]
    dearest = max((spec.cost for spec in cases), default=0)
    # A size may apply only under some option, as `batch` does.
    starts = {tuple(spec.sizes): spec for spec in reversed(cases)}.values()
    for start, other in product(starts, (1, 2, 3, 12)):
        for chosen in product(*(each.examples() for each in trigger.conditions)):
            given = {each.name: x for each, x in zip(trigger.conditions, chosen, strict=True)}
            if "window" in given and "length" not in given:
                given["length"] = 3 * given["window"]
            changes = dict.fromkeys(start.sizes, other) | given
            for name, size in start.sizes.items():
                if isinstance(size, tuple):
                    changes[name] = (*[other] * (len(size) - 1), changes[name])
            spec = start.replace(**changes)
            fits = spec and spec.cost <= dearest and spec.runs(trigger.dtype, trigger.phase)
            if fits and trigger.holds(spec):
                return True
    return False
