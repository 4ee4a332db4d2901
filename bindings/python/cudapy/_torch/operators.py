"""A launch as an operator in a graph that PyTorch is tracing.

The graph holds the launch's tensors and integers, and the number of a `_Site` that has the rest. The operator writes to
copies, which are then copied back, so that the compiler sees plain data flow; it removes the copies where it can.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cudapy import _native
from cudapy._derivatives import structures
from cudapy._derivatives.places import BYTE, Place, bytes_under, have_same_bytes
from cudapy._native import Device
from cudapy._parallel.operands import may_overlap
from cudapy._placement import as_source
from cudapy._torch import operands
from cudapy._torch.library import in_current_stream, is_inexact, refuse_second_derivative, torch
from cudapy._torch.operands import Layout
from cudapy.cuda_array import CudaArray

# The extent, the block or None, and the shared bytes.
Geometry = tuple[Any, Any, Any]


class _Slot:
    """Stands for a tensor or an integer of the operator's."""

    def __init__(self, index: int, *, is_tensor: bool) -> None:
        self.index, self.is_tensor = index, is_tensor


class HostArray:
    """A NumPy array, which a graph holds as a tensor. It goes to the device of the launch's other tensors."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor


class _Site(NamedTuple):
    kernel: Any
    template: Any  # The geometry, the arguments and the keywords, with slots.
    order: list[int]  # For each of the operator's tensors, its slot.
    operands: list[int]  # And its operand.
    changed: int  # So many tensors, the first, are written or overlap one that is.
    groups: dict[int, Place]
    traced: _native.BoundCall
    constants: (
        dict[int, CudaArray] | None
    )  # If it is differentiated, copies of the arrays that are not tensors.


_sites: list[_Site] = []


def launch_of(kernel: Any, geometry: Geometry, stream: object = None) -> Any:
    extent, block, shared_bytes = geometry
    if block is None:
        return kernel(extent, stream=stream, shared_bytes=shared_bytes)
    return kernel[extent, block, stream, shared_bytes]


def _bind(
    kernel: Any, template: Any, tensors: Mapping[int, Any], integers: Sequence[int], use: Callable[..., Any]
) -> Any:
    """A tensor that the kernel never reads is no operand, and may be missing."""

    def filled(leaf: Any) -> Any:
        if not isinstance(leaf, _Slot):
            return leaf
        return tensors.get(leaf.index) if leaf.is_tensor else integers[leaf.index]

    def substitute(array: Any) -> Any:
        return array.array() if isinstance(array, _Model) else array

    geometry, arguments, keywords = structures.mapped(filled, template)
    return _native.with_bound(launch_of(kernel, geometry), arguments, keywords, substitute, use, False)


# Tracing.


class _Model:
    """What a kernel is compiled for in the place of a tensor that may have no memory."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.dtype = _native.numpy_dtype(str(tensor.dtype).removeprefix("torch."))
        self.device = Device(str(tensor.device))

    def __dlpack__(self) -> None:
        """Has the native module ask for `array`."""

    def array(self) -> CudaArray:
        shape = [_example(extent) for extent in self.tensor.shape]
        element = _native.empty((), self.dtype, "C", self.device, _native.default_stream(self.device))
        return _native.view(element, 0, shape, [0] * len(shape), None)

    def layout(self, memory: Any) -> Layout:
        """The graph is then specialised to it."""
        tensor, item = self.tensor, self.dtype.itemsize
        shape, strides = tuple(map(int, tensor.shape)), tuple(item * int(each) for each in tensor.stride())
        return Layout(memory, item * int(tensor.storage_offset()), shape, strides, self.dtype, self.device)


def _example(integer: Any) -> int:
    """Any value will do to find out what is written, and the graph is not specialised to it."""
    hint = integer.node.hint if isinstance(integer, torch.SymInt) else integer
    return 2 if hint is None else int(hint)


def trace_launch(
    kernel: Any, geometry: Geometry, stream: object, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> None:
    if _native.to_stream(stream) is not None:
        raise TypeError("a launch that PyTorch traces runs in the graph's stream, and cannot name one")
    models: list[_Model] = []
    integers: list[Any] = []

    leaves = structures.leaves((arguments, keywords))
    device = next((leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor)), None)
    moved: list[int] = []

    def slot_for(leaf: Any) -> Any:
        if isinstance(leaf, HostArray):
            leaf = leaf.tensor
            if device not in (None, leaf.device):
                moved.append(len(models))
                leaf = leaf.to(device)
        if isinstance(leaf, torch.Tensor):
            models.append(_Model(leaf))
            return _Slot(len(models) - 1, is_tensor=True)
        if isinstance(leaf, torch.SymInt):
            integers.append(leaf)
            return _Slot(len(integers) - 1, is_tensor=False)
        return (
            float(leaf)
            if isinstance(leaf, torch.SymFloat)
            else bool(leaf)
            if isinstance(leaf, torch.SymBool)
            else leaf
        )

    template = structures.mapped(slot_for, (geometry, arguments, keywords))
    is_differentiated = torch.is_grad_enabled() and any(model.tensor.requires_grad for model in models)
    site = _describe(kernel, template, models, list(map(_example, integers)), is_differentiated)
    _sites.append(site)
    tensors = [models[index].tensor for index in site.order]
    written = [at for at, operand in enumerate(site.operands) if operand in site.traced.written]
    if not written:
        raise TypeError(
            f"{kernel.__name__}() writes to no tensor, so PyTorch would leave it out of the graph"
        )
    if any(site.order[at] in moved for at in written):
        raise TypeError(
            f"{kernel.__name__}() writes to a NumPy array, which a graph on a GPU cannot hold; pass a tensor"
        )
    results = _Launch.apply(len(_sites) - 1, integers, *tensors)
    for at in written:
        tensors[at].copy_(results[at])


def _describe(
    kernel: Any, template: Any, models: list[_Model], integers: list[int], is_differentiated: bool
) -> _Site:
    def use(bound: _native.BoundCall, arrays: list[Any], sources: dict[int, Any], _stream: Any) -> _Site:
        found = {at: models.index(source) for at, source in sources.items() if isinstance(source, _Model)}
        others = [at for at, array in enumerate(arrays) if array is not None and at not in found]
        for at in others:
            if isinstance(sources.get(at), torch.Tensor) or at in bound.written:
                raise TypeError(
                    f"PyTorch is tracing, and cannot see '{bound.name(at)}' of {kernel.__name__}(); pass it as a tensor, "
                    "among the arguments or in a tuple, a dict or a dataclass there"
                )
        groups = _groups({at: models[index] for at, index in found.items()}, bound.written)
        changed = [at for at in found if at in groups or at in bound.written]
        slots = changed + [at for at in found if at not in changed]
        constants = {at: _bytes_of(arrays[at]).copy() for at in others} if is_differentiated else None
        return _Site(
            kernel, template, [found[at] for at in slots], slots, len(changed), groups, bound, constants
        )

    site: _Site = _bind(kernel, template, dict(enumerate(models)), integers, use)
    return site


def _bytes_of(array: CudaArray) -> CudaArray:
    if array.is_ragged:
        raise TypeError("a launch that PyTorch traces and differentiates cannot take a ragged CudaArray")
    return bytes_under(array) if array.size else _native.empty(0, BYTE, "C", array.device, None)


def _groups(models: dict[int, _Model], written: list[int]) -> dict[int, Place]:
    """A compiled graph need not keep tensors in the same memory, so the operator restores their overlaps."""
    layouts = {}
    for at in written:
        aliases = [
            other for other in models if torch._C._is_alias_of(models[at].tensor, models[other].tensor)
        ]
        if len(aliases) > 1:
            layouts.update({other: models[other].layout(aliases[0]) for other in aliases})
    return {
        at: place
        for group in operands.overlapping(layouts, written)
        for at, place in operands.places_in(layouts, group).items()
    }


class _Launch(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, number: int, integers: list[Any], *tensors: Any) -> tuple[Any, ...]:
        ctx.number, ctx.integers = number, integers
        if any(ctx.needs_input_grad):
            ctx.save_for_backward(*(tensor.clone() for tensor in tensors))
        count = _sites[number].changed
        changed = [tensor.clone() for tensor in tensors[:count]]
        torch.ops.cudapy.launch(number, changed, tensors[count:], integers)
        return tuple(changed)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        refuse_second_derivative()
        site, tensors = _sites[ctx.number], ctx.saved_tensors
        wanted = [at for at, needs in enumerate(ctx.needs_input_grad[2:]) if needs]
        given = [cotangents[at] for at in _outputs(site, tensors)]
        gradients = dict(
            zip(
                wanted,
                torch.ops.cudapy.pull_back(ctx.number, tensors, given, ctx.integers, wanted),
                strict=True,
            )
        )
        return None, None, *map(gradients.get, range(len(tensors)))


def _outputs(site: _Site, tensors: Sequence[Any]) -> list[int]:
    return [
        at
        for at, operand in enumerate(site.operands)
        if operand in site.traced.written and is_inexact(tensors[at])
    ]


# Running.


def _with_tensors(
    site: _Site, tensors: Sequence[Any], integers: Sequence[int], use: Callable[..., Any]
) -> Any:
    return _native.unobserved(
        _bind, site.kernel, site.template, dict(zip(site.order, tensors, strict=True)), integers, use
    )


def _launch(number: int, changed: list[Any], others: list[Any], integers: list[int]) -> None:
    site = _sites[number]

    def use(bound: _native.BoundCall, arrays: list[Any], _sources: Any, _stream: Any) -> None:
        _check_unchanged(site, bound, arrays)
        with in_current_stream(bound.device):
            written = [arrays[at] for at in bound.written]
            # The compiler may let the operator work in place on a tensor that it also reads.
            laid = {
                at: as_source(tensor.clone())
                for at, tensor in zip(site.operands[site.changed :], others, strict=True)
                if any(may_overlap(arrays[at], other) for other in written)
            }
            laid.update(operands.lay_out(site.groups, dict(enumerate(arrays))))
            bound.run([laid.get(at, array) for at, array in enumerate(arrays)])
            for at in site.groups:
                _native.assign(arrays[at], laid[at], None, False)

    _with_tensors(site, [*changed, *others], integers, use)


def _pull_back(
    number: int, tensors: list[Any], cotangents: list[Any], integers: list[int], wanted: list[int]
) -> list[Any]:
    site = _sites[number]

    def use(bound: _native.BoundCall, arrays: list[Any], _sources: Any, _stream: Any) -> list[Any]:
        _check_unchanged(site, bound, arrays)
        values = {at: array for at, array in enumerate(arrays) if array is not None}
        places = {
            **{at: operands.place_alone(Layout.of(array)) for at, array in values.items()},
            **site.groups,
        }
        given = dict(zip((site.operands[at] for at in _outputs(site, tensors)), cotangents, strict=True))
        dtypes = {site.operands[at]: tensors[at].dtype for at in wanted}
        gradients = operands.pull_back(bound, len(arrays), places, values, given, dtypes)
        return [gradient.contiguous() for gradient in gradients.values()]

    return list(_with_tensors(site, tensors, integers, use))


def _check_unchanged(site: _Site, bound: _native.BoundCall, arrays: list[Any]) -> None:
    """The graph relies on what the kernel writes, and its backward pass on all that the kernel captures."""
    is_same = bound.written == site.traced.written
    if is_same and site.constants is not None:
        is_same = site.traced.is_current and all(
            have_same_bytes(copy, _bytes_of(arrays[at])) for at, copy in site.constants.items()
        )
    if not is_same:
        raise RuntimeError(
            f"something that {site.kernel.__name__}() captures has changed since PyTorch traced its launch; pass it "
            "as a tensor or as an argument, or trace again, as after torch.compiler.reset()"
        )


def _gradient_shapes(
    _number: int, tensors: list[Any], _cotangents: Any, _integers: Any, wanted: list[int]
) -> list[Any]:
    return [tensors[at].new_empty(tensors[at].shape) for at in wanted]


torch.library.custom_op(
    "cudapy::launch",
    _launch,
    mutates_args=("changed",),
    schema="(int number, Tensor(a!)[] changed, Tensor[] others, SymInt[] integers) -> ()",
).register_fake(lambda *_: None)
torch.library.custom_op(
    "cudapy::pull_back",
    _pull_back,
    mutates_args=(),
    schema="(int number, Tensor[] tensors, Tensor[] cotangents, SymInt[] integers, int[] wanted) -> Tensor[]",
).register_fake(_gradient_shapes)
