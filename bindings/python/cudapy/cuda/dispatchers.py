"""`cuda.jit` and its kin."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, NoReturn

from cudapy import _functions, _native, runtime, types
from cudapy._alternatives import choosing, cost, parameter_types
from cudapy.cuda import _assembler, _entries, _options
from cudapy.kernels import Kernel, Launch
from cudapy.options import Options

__all__ = ["autojit", "jit"]


class Dispatcher(Kernel):
    """A kernel with the methods of Numba's."""

    _is_specialized = False

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Launch:
        if tpb:
            return self[-(-ntasks // tpb), tpb, stream, sharedmem]
        return self(ntasks, stream=stream, shared_bytes=sharedmem)

    def configure(self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0) -> Launch:
        return self[griddim, blockdim, stream, sharedmem]

    @property
    def specialized(self) -> bool:
        """Whether it was made for one list of types, so that the methods which measure it give one number."""
        return self._is_specialized or self.signature is not None

    @property
    def signatures(self) -> list[tuple[Any, ...]]:
        """Each keeps the place that it has when it is first listed, and the latest comes last."""
        listed = vars(self).setdefault("_listed", {})
        listed.update(dict.fromkeys(reversed(self._compiled_types())))
        return list(listed)

    @functools.cached_property
    def specializations(self) -> dict[Any, Dispatcher]:
        return {}

    def specialize(self, *args: Any) -> Dispatcher:
        """A kernel that has been compiled for these arguments alone. Launches need no specialising."""
        self.ir(*args)
        if self.specialized:
            return self
        key = self._compiled_types()[0]
        if key not in self.specializations:
            made = self.specializations[key] = type(self)(self.py_func, None, self.options)
            made._is_specialized = True
            made.ir(*args)
        return self.specializations[key]

    def compile(self, sig: Any) -> Dispatcher:
        self.ir(*parameter_types(sig))
        return self

    def disable_compile(self, val: bool = True) -> None:
        """Does nothing: only a signature limits the types that a kernel takes."""

    def recompile(self) -> None:
        """Does nothing: each launch sees the present values of the globals."""

    @property
    def targetoptions(self) -> dict[str, Any]:
        return {"device": False, **self.options._asdict()}

    @property
    def overloads(self) -> Any:
        return self._inspect(lambda *kinds: _Overload(self.compile(kinds), kinds), None)

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        """A number of blocks that is sure to fit a grid synchronisation: one for each multiprocessor."""
        return runtime.current_device().properties.processors

    def inspect_asm(self, signature: Any = None) -> Any:
        return self._inspect(self.ptx, signature)

    # Helpers are compiled with their kernel, so there is nothing left to link.
    inspect_lto_ptx = inspect_asm

    def inspect_llvm(self, signature: Any = None) -> Any:
        return self._inspect(self.llvm, signature)

    def inspect_sass(self, signature: Any = None) -> Any:
        """Needs `ptxas` and `nvdisasm`."""
        return self._inspect(lambda *kinds: _assembler.sass(self.ptx(*kinds), "-gi"), signature)

    def inspect_sass_cfg(self, signature: Any = None) -> Any:
        return self._inspect(lambda *kinds: _assembler.sass(self.ptx(*kinds), "-cfg"), signature)

    def get_regs_per_thread(self, signature: Any = None) -> Any:
        return self._measure("registers", signature)

    def get_shared_mem_per_block(self, signature: Any = None) -> Any:
        return self._measure("shared_bytes", signature)

    def get_local_mem_per_thread(self, signature: Any = None) -> Any:
        return self._measure("local_bytes", signature)

    def get_const_mem_size(self, signature: Any = None) -> Any:
        return self._measure("constant_bytes", signature)

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        return self._measure("block_threads", signature)

    def _measure(self, quantity: str, signature: Any) -> Any:
        """As `ptxas` finds it, in the code that serves any launch."""
        found = self._inspect(lambda *kinds: getattr(_assembler.usage(self.ptx(*kinds)), quantity), signature)
        return next(iter(found.values())) if signature is None and self.specialized and found else found

    def inspect_types(self, file: Any = None) -> None:
        for kinds, listing in self._inspect(self.ir, None).items():
            print(f"{self.__name__} {kinds}\n{listing}", file=file)

    def _inspect(self, emit: Callable[..., Any], signature: Any) -> Any:
        if signature is not None:
            return emit(*parameter_types(signature))
        return _BySignature({known: emit(*known) for known in self.signatures}, emit)


_native.call_natively(Dispatcher)


class DebugDispatcher(Dispatcher):
    """Its launches wait for the kernel, and raise its failure."""

    def __call__(self, *threads: Any, **keywords: Any) -> Any:
        return _AwaitedLaunch(super().__call__(*threads, **keywords))

    def __getitem__(self, geometry: Any) -> Any:
        return _AwaitedLaunch(super().__getitem__(geometry))


class _AwaitedLaunch:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    def __call__(self, *args: Any, **keywords: Any) -> None:
        self._launch(*args, **keywords)
        if not runtime.current_stream().is_capturing:
            runtime.synchronize()

    def _bind(self, instance: object) -> _AwaitedLaunch:
        return _AwaitedLaunch(self._launch._bind(instance))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._launch, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _AwaitedLaunch, (self._launch,)


class _Overload:
    """A kernel, seen as compiled for one list of types."""

    def __init__(self, dispatcher: Dispatcher, argument_types: tuple[Any, ...]) -> None:
        self._dispatcher = dispatcher
        self.argument_types = argument_types
        self.max_cooperative_grid_blocks = dispatcher.max_cooperative_grid_blocks

    def __getitem__(self, geometry: Any) -> Launch:
        return self._dispatcher[geometry]

    @property
    def cooperative(self) -> bool:
        return (
            re.search(r"^\s*gridbarrier\b", self._dispatcher.ir(*self.argument_types), re.MULTILINE)
            is not None
        )

    @property
    def regs_per_thread(self) -> Any:
        return self._dispatcher.get_regs_per_thread(self.argument_types)

    def inspect_asm(self, cc: tuple[int, int] | None = None) -> str:
        return self._dispatcher.ptx(*self.argument_types, arch=architecture(cc))

    def inspect_llvm(self) -> str:
        return self._dispatcher.llvm(*self.argument_types)


def architecture(cc: tuple[int, int] | None) -> str | None:
    return None if cc is None else f"sm_{cc[0]}{cc[1]}"


class _BySignature(dict[Any, Any]):
    """It has an answer for every signature, however it is spelt."""

    def __init__(self, known: dict[Any, Any], answer: Callable[..., Any]) -> None:
        super().__init__(known)
        self._answer = answer

    def __missing__(self, signature: Any) -> Any:
        return self._answer(*parameter_types(signature))


class DeviceFunction(Kernel):
    """A helper of kernels. Called from Python, it is the plain function."""

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.py_func(*args, **keywords)

    @property
    def targetoptions(self) -> dict[str, Any]:
        return {"device": True, **self.options._asdict()}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if super().__get__(instance) is self else MethodType(self, instance)

    def __getitem__(self, geometry: Any) -> Launch:
        raise TypeError(f"{self.__name__}() is a device function; call it from a kernel, or drop device=True")

    def inspect_asm(self, signature: Any = None) -> str:
        """Of the function compiled alone. Kernels inline it."""
        from cudapy.cuda import compiler

        if (declared := self.signature if signature is None else signature) is None:
            raise TypeError(f"{self.__name__}() has no code until it has types; pass a signature")
        return compiler.compile_ptx(self.py_func, declared, device=True, fastmath=self.options.fastmath)[0]

    def inspect_llvm(self, signature: Any = None) -> NoReturn:
        raise TypeError(
            "cudapy inlines device functions; use inspect_asm, or inspect a kernel that calls this one"
        )

    inspect_sass = inspect_llvm

    def __repr__(self) -> str:
        return f"<cudapy device function {self.py_func.__qualname__}>"


class Alternatives:
    """A kernel with several signatures. A launch takes the one that its arguments suit best."""

    def __init__(self, dispatchers: Sequence[Dispatcher]) -> None:
        self._dispatchers = dispatchers
        self.py_func = dispatchers[0].py_func
        self._names = self.py_func.__code__.co_varnames[: self.py_func.__code__.co_argcount]
        functools.update_wrapper(self, self.py_func, updated=())

    def __getattr__(self, name: str) -> Any:
        """The methods that inspect and measure are those of a kernel that has been compiled for all the types."""
        if not name.startswith(
            ("inspect_", "get_", "overloads", "targetoptions", "max_cooperative_grid_blocks")
        ):
            raise AttributeError(f"a kernel with several signatures has no attribute '{name}'")
        return getattr(self._for_all, name)

    @functools.cached_property
    def _for_all(self) -> Dispatcher:
        made = Dispatcher(self.py_func, None, self._dispatchers[0].options)
        for signature in self.signatures:
            made.compile(signature)
        return made

    def __getitem__(self, geometry: Any) -> Callable[..., None]:
        return self._configured(lambda dispatcher: dispatcher[geometry])

    def forall(self, *args: Any, **keywords: Any) -> Callable[..., None]:
        return self._configured(lambda dispatcher: dispatcher.forall(*args, **keywords))

    def configure(self, *args: Any, **keywords: Any) -> Callable[..., None]:
        return self._configured(lambda dispatcher: dispatcher.configure(*args, **keywords))

    def __call__(self, *threads: Any, **keywords: Any) -> Callable[..., None]:
        return self._configured(lambda dispatcher: dispatcher(*threads, **keywords))

    def __reduce__(self) -> tuple[Any, ...]:
        return Alternatives, (self._dispatchers,)

    @functools.cached_property
    def _in_kernels(self) -> FunctionType:
        return choosing(self._dispatchers)

    @property
    def signatures(self) -> list[tuple[Any, ...]]:
        return [signature for dispatcher in self._dispatchers for signature in dispatcher.signatures]

    def specialize(self, *args: Any) -> Dispatcher:
        return self._choose(*args)

    def _configured(self, configure: Callable[[Dispatcher], Launch]) -> Callable[..., None]:
        """The first launch is made at once, so that bad geometry is refused where it is written."""
        first = configure(self._dispatchers[0])

        def launch(*args: Any, **keywords: Any) -> None:
            chosen = self._choose(*args, **keywords)
            (first if chosen is self._dispatchers[0] else configure(chosen))(*args, **keywords)

        return launch

    def _choose(self, /, *args: Any, **keywords: Any) -> Dispatcher:
        refusals, suited = [], []
        for dispatcher in self._dispatchers:
            try:
                dispatcher._accept(*args, **keywords)
            except TypeError as refusal:
                refusals.append(f"  {dispatcher.signature}: {refusal}")
            else:
                suited.append(dispatcher)
        if len(suited) > 1:
            given = {**dict(zip(self._names, args, strict=False)), **keywords}
            values = [given.get(name) for name in self._names]
            return min(suited, key=lambda each: cost(values, each.signature))
        if suited:
            return suited[0]
        raise TypeError(
            "\n".join([f"the arguments suit no signature of {self.py_func.__name__}():", *refusals])
        )


class _AnyDispatcher(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, (Kernel, Alternatives))


class CUDADispatcher(metaclass=_AnyDispatcher):
    """Whatever `cuda.jit` makes is one."""


def _declared(signature: Any) -> Any:
    """A `Signature`, unless it is a text that the compiler can read."""
    is_bare = isinstance(signature, tuple) and not (signature and signature[0] is types.void)
    is_object = is_bare or hasattr(signature, "return_type") or "CPointer" in str(signature)
    return types.as_signature(signature) if is_object else types.signature_text(signature)


def _text(signature: Any) -> str | None:
    return None if signature is None else types.signature_text(signature)


def _kernel(
    kind: type[Dispatcher], function: FunctionType, signature: Any, options: Options, link: Any
) -> Dispatcher:
    declared = getattr(signature, "args", ())
    has_pointers = any(isinstance(each, types.CPointer) for each in declared)
    if has_pointers or link:
        function = _entries.around(function, signature, link)
    if has_pointers:
        loose = (types.Type("Any") if isinstance(each, types.CPointer) else each for each in declared)
        signature = types.Signature(signature.return_type, loose)
    made = kind(function, _text(signature), options)
    made._check()
    # The text of a signature does not say which dtype a parameter takes, nor what a pointer points to.
    return (
        made.compile(declared)
        if has_pointers or any(isinstance(each, types.NumberClass) for each in declared)
        else made
    )


def jit(
    func_or_sig: Any = None,
    device: bool = False,
    *,
    argtypes: Any = None,
    restype: Any = None,
    **options: Any,
) -> Any:
    """Makes a kernel, or with `device=True` a helper. It takes Numba's options and cudapy's."""
    checked = _options.from_numbas(options)
    has_function = types.is_function(func_or_sig)
    given = None if has_function else func_or_sig
    if argtypes is not None:
        given = types.Signature(restype, argtypes)
    several = given if isinstance(given, list) else [] if given is None else [given]
    signatures = [_declared(signature) for signature in several] or [None]
    link = options.get("link")

    def decorate(decorated: Callable[..., Any]) -> Any:
        function = _functions.as_function(decorated)
        if device:
            function = _entries.around(function, None, link) if link else function
            helpers = [DeviceFunction(function, _text(signature), checked) for signature in signatures]
            return helpers[0] if len(helpers) == 1 else DeviceFunction(choosing(helpers), None, checked)
        kind = DebugDispatcher if options.get("debug") else Dispatcher
        if len(signatures) == 1:
            return _kernel(kind, function, signatures[0], checked, link)
        # An address could not choose among them, so their pointers take only arrays.
        return Alternatives([_kernel(kind, function, _text(each), checked, link) for each in signatures])

    return decorate(func_or_sig) if has_function else decorate


autojit = jit
