"""The front end for PyTorch. It sees the operators below autograd, and so the gradients' too."""

from ....core.private_names import check_names

check_names(
    {
        "torch:_C.DisableTorchFunction": "",
        "torch:_C._dispatch_has_kernel_for_dispatch_key": "",
        "torch:_C._set_mkldnn_enabled": "",
        "torch._decomp:decomposition_table": "",
        "torch._ops:OpOverload": "_op_dk _schema",
        "torch.utils._python_dispatch:TorchDispatchMode": "",
        "torch.utils._python_dispatch:_disable_current_modes": "",
    }
)

from .recording import record  # noqa: E402

__all__ = ["record"]
