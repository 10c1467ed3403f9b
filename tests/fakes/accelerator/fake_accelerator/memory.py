"""Device tensors, and the CPU tensors that lie in the same memory.

A device storage points into a CPU storage, which it keeps alive as its attribute `host`. A device
tensor has true sizes, strides and an offset, so PyTorch's own view operators work on it.
"""

import torch

CPU_KERNELS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
DEVICE = torch.device(torch._C._get_privateuse1_backend_name(), 0)
_SET = torch.ops.aten.set_.source_Storage_storage_offset


def is_on_device(value):
    return isinstance(value, torch.Tensor) and value.device.type == DEVICE.type


def on_host(tensor):
    """Return a CPU tensor with the memory and the layout of a device tensor."""
    host = torch.empty(0, dtype=tensor.dtype, device="cpu")
    host.set_(tensor.untyped_storage().host, *_layout(tensor))
    return _with_lazy_signs(host, tensor)


def on_device(host):
    """Return a device tensor with the memory and the layout of a CPU tensor."""
    tensor = torch._C._acc.create_empty_tensor((0,), host.dtype)
    _SET.redispatch(CPU_KERNELS, tensor, _device_storage(host.untyped_storage()), *_layout(host))
    return _with_lazy_signs(tensor, host)


def follow(tensor, host):
    """Give a device tensor the layout and memory that an operator has left its CPU tensor with."""
    storage, memory = tensor.untyped_storage(), host.untyped_storage()
    if storage.host is not memory or storage.nbytes() != memory.nbytes():
        storage = _device_storage(memory)
    elif _layout(tensor) == _layout(host):
        return
    _SET.redispatch(CPU_KERNELS, tensor, storage, *_layout(host))


def cloned(storage):
    """Return a copy of a storage on any device."""
    if storage.device.type == DEVICE.type:
        return _device_storage(storage.host.clone())
    return torch.storage._StorageBase.clone(storage)


def _device_storage(memory):
    storage = torch._C._construct_storage_from_data_pointer(
        memory.data_ptr(), DEVICE, memory.nbytes()
    )
    storage.host = memory
    return storage


def _layout(tensor):
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _with_lazy_signs(tensor, model):
    torch._C._set_conj(tensor, model.is_conj())
    torch._C._set_neg(tensor, model.is_neg())
    return tensor
