"""The accelerator's kernels. Each runs the CPU's kernel on the same memory."""

from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map

from fake_accelerator import faults
from fake_accelerator.memory import CPU_KERNELS, DEVICE, follow, is_on_device, on_device, on_host

_KEY = "PrivateUse1"
_COMPOSITE = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
# PyTorch makes these of `empty` and `copy_`, so they put each result on the right device.
_TRANSFERS = {
    "_to_copy",
    "copy",
    "_to_cpu",
    "lift_fresh_copy",
    "_pin_memory",
    "is_pinned",
    "_pack_padded_sequence",
}
# Real backends also take the CPU's indices, and copy from the CPU and to it.
_MIXING_DEVICES = {"copy_", "index", "index_put", "index_put_", "_index_put_impl_", "_ctc_loss"}
_libraries = []
_lacking = set()


def lack(*names):
    """Refuse these operators and dtypes from now on; `complex` stands for every complex dtype."""
    _lacking.update(names)


def register():
    """Give the accelerator a kernel for every operator of aten, and for no custom one."""
    aten = torch.library.Library("aten", "IMPL")
    _libraries.append(aten)  # A library's kernels last only as long as it does.
    for full_name in torch._C._dispatch_get_all_op_names():
        namespace, _, name = full_name.partition("::")
        has = partial(torch._C._dispatch_has_kernel_for_dispatch_key, full_name)
        if namespace != "aten" or not (has("CPU") or any(map(has, _COMPOSITE))):
            continue
        packet, _, overload = name.partition(".")
        if packet in _TRANSFERS or (has("CompositeImplicitAutograd") and not has("CPU")):
            continue
        operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
        if not _only_changes_layout(operator):
            aten.impl(name, partial(_run, operator), _KEY)
        elif has("CPU"):
            aten.impl(name, partial(operator.redispatch, CPU_KERNELS), _KEY)


def _only_changes_layout(operator):
    if operator.overloadpacket is torch.ops.aten.set_:
        return operator is not torch.ops.aten.set_.default
    resizes = operator.__name__.startswith("resize")
    return operator.is_view or (torch.Tag.inplace_view in operator.tags and not resizes)


def _run(operator, *args, **options):
    name = operator.overloadpacket.__name__
    if name in _lacking:
        raise NotImplementedError(f"aten::{name} is not implemented for {DEVICE.type}")
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        given = [x for x in tree_leaves((args, options)) if isinstance(x, torch.Tensor)]
        if name not in _MIXING_DEVICES and any(x.is_cpu and x.ndim for x in given):
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found {DEVICE} and cpu"
            )
        hosts = {id(x): on_host(x) if is_on_device(x) else x for x in given}
        host_args, host_options = tree_map(partial(_for_host, hosts), (args, options))
        results = operator(*host_args, **host_options)
        written = _written(operator, args, options)
        for tensor in filter(is_on_device, written):
            follow(tensor, hosts[id(tensor)])
        faults.spoil(name, [hosts[id(x)] for x in written] if results is None else _flat(results))
        originals = {id(hosts[id(x)]): x for x in written}
        return tree_map(partial(_for_device, originals), results)


def _flat(results):
    return [x if isinstance(x, torch.Tensor) else None for x in tree_leaves(results)]


def _written(operator, args, options):
    """Return the tensors that the operator may write to."""
    values = [
        args[position] if position < len(args) else options.get(argument.name)
        for position, argument in enumerate(operator._schema.arguments)
        if argument.alias_info and argument.alias_info.is_write
    ]
    return [x for x in tree_leaves(values) if x is not None]


def _for_host(hosts, value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return hosts[id(value)] if isinstance(value, torch.Tensor) else value


def _for_device(originals, value):
    if not isinstance(value, torch.Tensor):
        return value
    if id(value) in originals:
        return originals[id(value)]
    dtype = str(value.dtype).removeprefix("torch.")
    if dtype in _lacking or (value.is_complex() and "complex" in _lacking):
        raise TypeError(f"{DEVICE.type} does not support {dtype}")
    return on_device(value)
