"""One case on one device: the object that a test gets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ..core.arithmetic import declaration
from ..core.dtypes import DTYPES, dtype_name
from ..core.errors import unknown
from ..devices.host import numpy_dtype
from ..judge import trees
from .call_plan import calls_of
from .calling import Caller
from .calls import FailedCheck
from .explaining import Explainer
from .judging import judge
from .placing import Placement, running_call
from .spec import CaseSpec

if TYPE_CHECKING:
    from ..devices import Device


class Case:
    """One call of an op, on one device and in one dtype: what a ``case`` argument receives.

    Attributes
    ----------
    id : str
        Readable, and the same on every machine.
    op, dtype, phase : str
    ndim : int or None
        The dimensions of the op's first input.
    layout : str or None
    sizes : mapping of str to int
        The case's named sizes. One that holds for several axes is a tuple.
    needs : frozenset of str
        Everything that the call asks for beyond the plainest one.
    device : Device
    """

    def __init__(
        self,
        spec: CaseSpec,
        device: Device,
        *,
        dtype: str,
        phase: str = "forward",
        mode: str = "eager",
        precision: str = "ieee",
        seed: int = 0,
        on_failure: Callable[[Case, FailedCheck], None] | None = None,
    ) -> None:
        self._set_spec(spec)
        self.device, self.dtype, self.phase = device, dtype, phase
        self._mode, self._precision, self._seed = mode, precision, seed
        self._outputs = Placement(device)
        self._on_failure = on_failure

    def _set_spec(self, spec: CaseSpec) -> None:
        self._spec, self.id, self.op, self.needs = spec, spec.id, spec.op, spec.needs
        self.ndim, self.layout, self.sizes = spec.ndim, spec.layout, dict(spec.named_sizes)

    def __repr__(self) -> str:
        return f"<Case {self.op} {self.id}: {self.phase}, {self.dtype} on {self.device.name}>"

    def empty(self, shape: int | Sequence[int], dtype: Any = None) -> Any:
        """An array on the device for a kernel to write its result to; by default in `dtype`.

        It is full of NaN, or of a pattern if it holds integers, so an element that is never written
        shows. It lies between guard bands, and `check` fails if the kernel wrote to them.
        """
        name = self.dtype if dtype is None else dtype_name(dtype)
        if name is None:
            raise TypeError(f"case.empty: {unknown('dtype', dtype, DTYPES)}")
        return (running_call() or self._outputs).output(shape, numpy_dtype(name))

    def check(
        self, function: Callable[..., Any], *, arithmetic: str | Iterable[str] | None = None
    ) -> None:
        """Call `function` as the reference op is called, and judge what it returns.

        In the backward phase it is called as the op's ``_vjp``. Required arguments and arrays go
        by position, options by keyword, and an option at its default is left out. The plainer
        cases call it again with other values, also in the same arrays; those with views call it
        again with each argument as the only view.

        Parameters
        ----------
        arithmetic
            How the kernel is coarser by design: one or several of ``"half_intermediates"``,
            ``"half_sums"`` and ``"normwise"``. They add to those of the matrix's rules. If the
            bound would then admit zeros in place of a result, a test that meets it is skipped.

        Raises
        ------
        AssertionError
            If the result has the wrong structure, shape, dtype or device, has NaN or infinities
            in other places than the reference, or is outside the op's error bound; if an input
            was changed; or if one call affects another.
        """
        __tracebackhide__ = True
        if not callable(function):
            raise TypeError(f"case.check takes the kernel itself, not {trees.describe(function)}")
        if failed := self._check(function, declaration(arithmetic)):
            if self._on_failure:
                self._on_failure(self, failed)
            raise failed.error

    def _check(self, kernel: Callable[..., Any], declared: frozenset[str]) -> FailedCheck | None:
        """Return the failure of a call, or ``None``. An error that no call caused is raised."""
        __tracebackhide__ = True
        spec, explainer = self._spec, Explainer(self._precision, self._seed)
        mode = "eager" if spec.definition.applies_mode else self._mode
        caller = Caller(kernel, self.device, mode, self._precision, self._outputs)
        calls = calls_of(spec, self.dtype, self.phase, self._seed)

        def again(other: CaseSpec) -> FailedCheck | None:
            # The kernel may read this object's attributes, so it stands for the other case itself.
            own = self._spec
            self._set_spec(other)
            try:
                return self._check(kernel, declared)
            finally:
                self._set_spec(own)

        try:
            judge(caller.results(calls, explainer), declared, explainer)
        except Exception as error:
            if explainer.failed_call is None:
                raise
            return FailedCheck(spec, kernel, error, explainer.failed_call, again)
        return None
