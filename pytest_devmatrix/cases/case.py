"""One case on one device: the object that a test gets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ..core.arithmetic import Declaration
from ..core.dtypes import DTYPES, dtype_name
from ..core.errors import unknown
from ..devices.host import numpy_dtype
from ..judge import trees
from .answer import parameters_of
from .autodiff import autodiff_of, vjp_by_name
from .call_plan import calls_of
from .calling import Caller, overwritten
from .calls import FailedCheck
from .explaining import Explainer
from .instance import COTANGENT, gradient_owners, instance_of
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
        self,
        function: Callable[..., Any],
        *,
        arithmetic: Any = None,
        overwrites: Iterable[int | str] = (),
        autodiff: bool = False,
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
            ``"half_sums"``, ``"normwise"`` and ``"tf32"``. A mapping such as
            ``{"d_g": "normwise"}`` declares them for single results. They add to those of the
            matrix's rules. If the bound would then admit zeros in place of a result, a test that
            meets it is skipped.
        overwrites
            What the kernel may use as scratch space: ``"cotangent"``, or the names or positions of
            the op's arguments.
        autodiff
            `function` is the forward kernel in the backward phase too, and the device's autodiff
            gives its gradients.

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
        parameters = parameters_of(self._spec.functions["forward"])
        positional = [name for name, p in parameters.items() if p.kind < p.VAR_POSITIONAL]
        scratch = overwritten(overwrites, positional, parameters)
        if failed := self._check(function, Declaration.of(arithmetic), scratch, autodiff):
            if self._on_failure:
                self._on_failure(self, failed)
            raise failed.error

    def _check(
        self,
        function: Callable[..., Any],
        declared: Declaration,
        scratch: frozenset[str],
        autodiff: bool,
    ) -> FailedCheck | None:
        """Return the failure of a call, or ``None``. An error that no call caused is raised."""
        __tracebackhide__ = True
        spec, explainer = self._spec, Explainer(self._precision, self._seed)
        mode = "eager" if spec.definition.applies_mode else self._mode
        kernel = function
        if autodiff and self.phase != "forward":
            kernel, mode = self._gradient_of(function, mode, scratch), "eager"
        caller = Caller(kernel, self.device, mode, self._precision, self._outputs)
        calls = calls_of(spec, self.dtype, self.phase, self._seed, scratch)

        def again(other: CaseSpec) -> FailedCheck | None:
            # The kernel may read this object's attributes, so it stands for the other case itself.
            own = self._spec
            self._set_spec(other)
            try:
                return self._check(function, declared, scratch, autodiff)
            finally:
                self._set_spec(own)

        try:
            judge(caller.results(calls, explainer), declared, explainer)
        except Exception as error:
            if explainer.failed_call is None:
                raise
            return FailedCheck(spec, kernel, mode, error, explainer.failed_call, again)
        return None

    def _gradient_of(
        self, function: Callable[..., Any], mode: str, scratch: frozenset[str]
    ) -> Callable[..., Any]:
        """Return a kernel that gives the gradients that the op's ``_vjp`` does.

        The mode wraps `function`, and the autodiff wraps both, as in a model that is trained.
        """
        instance = instance_of(self._spec, self.dtype, self.phase, self._seed)
        if COTANGENT not in instance.positional:
            raise ValueError(f"autodiff=True: {self.op} takes no cotangent in phase {self.phase}")
        wanted = gradient_owners(instance.ieee.problem.expected, instance.arguments)
        if wanted is None:
            raise ValueError(
                f"autodiff=True: it is unclear which arguments the vjp of {self.op} gives "
                "gradients for; let it return None for each of the others"
            )
        return vjp_by_name(
            autodiff_of(self.device),
            function if mode == "eager" else _in_mode(self.device, function, mode),
            self._spec.definition.differentiable,
            positional=list(instance.positional)[1:],
            wanted=wanted,
            changed=instance.changed,
            scratch=scratch,
        )


def _in_mode(device: Device, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
    def wrapped(*arguments: Any, **options: Any) -> Any:
        # A mode sees flat arrays only, so options and structure stay static.
        flat = device.wrap(lambda *xs: function(*trees.refill(arguments, xs), **options), mode)
        return flat(*trees.flat(arguments))

    return wrapped
