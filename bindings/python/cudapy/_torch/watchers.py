"""Where a call goes once the native module has found that PyTorch may be watching one of its tensors."""

from __future__ import annotations

import functools
import sys
from typing import Any

from cudapy import _native
from cudapy._derivatives import structures
from cudapy._torch import autograd
from cudapy._torch.library import torch


def is_tracing() -> bool:
    """Other dispatch modes, such as one that counts operations, can do without seeing a launch."""
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    keys = torch._C._TorchDispatchModeKey
    return (proxies is not None and proxies.get_proxy_mode() is not None) or any(
        torch._C._get_dispatch_mode(key) is not None for key in (keys.FAKE, keys.FUNCTIONAL)
    )


def refuse_if_traced() -> None:
    if torch._C._is_tracing() or is_tracing():
        raise TypeError(
            "PyTorch is tracing, and would not see what cudapy does with this tensor. torch.compile, torch.export "
            "and make_fx record the launch of a kernel; put anything else in a torch.library.custom_op"
        )


def call(callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if isinstance(callee, _native.Launch) and is_tracing():
        from cudapy._torch import operators

        kernel, instance, extent, block, shared_bytes, stream = callee._parts()
        geometry = (extent, block, shared_bytes)
        return operators.trace_launch(kernel, geometry, stream, (*instance, *arguments), keywords)
    refuse_if_traced()
    if torch._C._are_functorch_transforms_active() and any(
        isinstance(leaf, torch.Tensor) and torch._C._functorch.is_functorch_wrapped_tensor(leaf)
        for leaf in structures.leaves((arguments, keywords))
    ):
        raise TypeError("torch.func cannot follow a launch; use torch.autograd.grad, or cp.grad")
    bind = functools.partial(_native.with_bound, callee, arguments, keywords, lambda array: array)
    # A jit function has other code for derivatives, which is not to be compiled in vain.
    if isinstance(callee, _native.Launch) or bind(autograd.is_wanted, False):
        if (result := bind(autograd.record, True)) is not NotImplemented:
            return result
    return callee(*arguments, **keywords)
