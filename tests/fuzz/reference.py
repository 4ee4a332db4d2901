"""Runs a launch in CPython, thread by thread, and notices when its result would not be defined."""

import contextlib
import functools
import inspect
import itertools
import math
import traceback
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import arithmetic
import numpy as np
from arithmetic import TYPES, convert
from cases import Scalar
from translation import FILENAME, translate

FAILURES = (IndexError, ZeroDivisionError, ValueError, UnboundLocalError, AssertionError)
MOST_STEPS = 10_000
_MANY = "many threads"


class UndefinedError(Exception):
    """The launch has a race, reads unset memory, parts at a barrier or runs for too long."""


@dataclass
class Outcome:
    # The buffers after the launch.
    memory: dict = field(default_factory=dict)
    # For each buffer, the cells that a failed launch may change.
    writable: dict = field(default_factory=dict)
    # For each thread that fails, the class's name and the line.
    failures: dict = field(default_factory=dict)
    # The least extent that suits every index, by argument and axis.
    needed: dict = field(default_factory=dict)


class Turn(NamedTuple):
    """One thread's run from one barrier to the next. `_MANY` stands for several blocks or threads."""

    block: tuple | str
    phase: int  # How many barriers the block has passed.
    thread: tuple | str

    def races_with(self, earlier):
        return earlier.block != self.block or (earlier.phase == self.phase and earlier.thread != self.thread)

    def covering(self, earlier):
        """A turn that races with every later one that either of the two would."""
        if earlier.block != self.block:
            return Turn(_MANY, self.phase, _MANY)
        return self._replace(thread=_MANY) if earlier.phase == self.phase else self


class Memory:
    """Cells that remember who has used them."""

    def __init__(self, machine, kind, values):
        self.machine, self.kind, self.values = machine, kind, values
        self._readers, self._writers = {}, {}

    def _exclude(self, other):
        if self.machine.turn.races_with(other):
            raise UndefinedError("a race")

    def load(self, cell):
        turn = self.machine.turn
        if cell in self._writers:
            self._exclude(self._writers[cell])
        before = self._readers.setdefault(cell, turn)
        if before is not turn:
            self._readers[cell] = turn.covering(before)
        if self.values[cell] is None:
            raise UndefinedError("a read of unset memory")
        return self.kind(self.values[cell])

    def store(self, cell, value):
        turn = self.machine.turn
        for other in (self._readers.get(cell, turn), self._writers.get(cell, turn)):
            if other is not turn:
                self._exclude(other)
        self._writers[cell] = turn
        self.values[cell] = convert(self.kind, value)


class Array:
    def __init__(self, memory, offset, shape, strides, needs=None):
        self.memory, self.offset, self.shape, self.strides = memory, offset, shape, strides
        self.needs = needs or [0] * len(shape)
        self.size = math.prod(shape)

    def __len__(self):
        return self.shape[0]

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def cell(self, indices):
        cell = self.offset
        for axis, index in enumerate(indices if type(indices) is tuple else (indices,)):
            need = index + 1 if index >= 0 else -index
            if need > self.needs[axis]:
                self.needs[axis] = need
            if need > self.shape[axis]:
                raise IndexError
            cell += index % self.shape[axis] * self.strides[axis]
        return cell

    def __getitem__(self, indices):
        if type(indices) is slice:
            taken = range(len(self))[indices]
            start, step = self.offset + taken.start * self.strides[0], taken.step * self.strides[0]
            return Array(self.memory, start, (len(taken), *self.shape[1:]), (step, *self.strides[1:]))
        if type(indices) is not tuple and len(self.shape) > 1:
            return Array(self.memory, self.cell(indices), self.shape[1:], self.strides[1:])
        return self.memory.load(self.cell(indices))

    def __setitem__(self, indices, value):
        self.memory.store(self.cell(indices), value)


def _atomic(operation):
    """Generated kernels use one operation on an array, and never read it, so the order does not matter."""

    def apply(array, indices, value):
        memory, cell = array.memory, array.cell(indices)
        old = memory.kind(memory.values[cell])
        memory.values[cell] = convert(memory.kind, operation(old, convert(memory.kind, value)))

    return apply


def _triple(extent):
    return (*extent, 1, 1, 1)[:3]


def _named(triple):
    return SimpleNamespace(**dict(zip("xyz", triple, strict=True)))


def _positions(extent):
    return [position[::-1] for position in itertools.product(*map(range, extent[::-1]))]


_NAMES = {
    **vars(arithmetic),
    **{name: functools.partial(convert, kind) for name, kind in TYPES.items()},
    "int": functools.partial(convert, int),
    "abs": arithmetic.absolute,
    "min": arithmetic.minimum,
    "max": arithmetic.maximum,
    "round": arithmetic.to_integer(round),
    "divmod": lambda a, b: (arithmetic.floor_divide(a, b), arithmetic.modulo(a, b)),
    "math": SimpleNamespace(
        **{name: arithmetic.to_integer(getattr(math, name)) for name in ("floor", "ceil", "trunc")},
        sqrt=arithmetic.square_root,
        fmod=arithmetic.fmod,
        isnan=math.isnan,
        isinf=math.isinf,
    ),
}
_VOTES = {"syncthreads": any, "syncthreads_or": any, "syncthreads_and": all, "syncthreads_count": sum}


class Machine:
    """One launch. It is also the `cuda` and the `cp` that the kernel sees."""

    atomic = SimpleNamespace(add=_atomic(arithmetic.add), max=_atomic(max), xor=_atomic(arithmetic.bit_xor))

    def __init__(self, source, options, launch):
        self.shared = SimpleNamespace(array=self._shared_array)
        self.local = SimpleNamespace(array=self._new_array)
        self.turn = None
        self._steps = 0
        self._tiles = {}
        self._failures = {}
        self._lay_out(source, options, launch)
        names = _NAMES | {"cuda": self, "cp": self, "count_step": self._count_step}
        exec(_translated(source, options.get("fma", True)), names)
        self._kernel = names["kernel"]

    def _lay_out(self, source, options, launch):
        extent = _triple(launch.extent)
        sees_blocks = any(
            word in source for word in ("threadIdx", "blockIdx", "Dim", "shared", "syncthreads")
        )
        self._block = _triple(launch.block or (options["block"] if sees_blocks else ()))
        covering = tuple(-(-threads // size) for threads, size in zip(extent, self._block, strict=True))
        self._grid = extent if launch.block else covering
        self.blockDim, self.gridDim = _named(self._block), _named(self._grid)

    def _count_step(self):
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise UndefinedError("too many steps")

    def _new_array(self, shape, dtype):
        shape = shape if isinstance(shape, tuple) else (shape,)
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return Array(Memory(self, type(dtype(0)), [None] * math.prod(shape)), 0, shape, strides)

    def _shared_array(self, shape, dtype):
        line = inspect.currentframe().f_back.f_lineno
        if line not in self._tiles:
            self._tiles[line] = self._new_array(shape, dtype)
        return self._tiles[line]

    threadIdx = property(lambda self: _named(self.turn.thread))
    blockIdx = property(lambda self: _named(self.turn.block))
    idx, idy, idz = (property(lambda self, axis=axis: self.grid(3)[axis]) for axis in range(3))

    def grid(self, rank):
        (bx, by, bz), _, (tx, ty, tz) = self.turn
        nx, ny, nz = self._block
        position = (bx * nx + tx, by * ny + ty, bz * nz + tz)
        return position[:rank] if rank > 1 else position[0]

    def gridsize(self, rank):
        size = tuple(self._grid[axis] * self._block[axis] for axis in range(rank))
        return size if rank > 1 else size[0]

    def _thread(self, arguments):
        result = self._kernel(**arguments)
        if result is not None:
            yield from result

    def _advance(self, thread, vote):
        """Runs a thread to its next barrier, which it returns, or to its end."""
        try:
            return thread.send(vote)
        except StopIteration:
            pass
        except FAILURES as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == FILENAME]
            self._failures[self.grid(3)] = (type(error).__name__, lines[-1])
        return None

    def _run_block(self, block, arguments):
        self._tiles = {}
        threads = {position: self._thread(arguments) for position in _positions(self._block)}
        failures_before, vote = len(self._failures), None
        for phase in itertools.count():
            barriers = {}
            for position, thread in threads.items():
                self.turn = Turn(block, phase, position)
                if barrier := self._advance(thread, vote):
                    barriers[position] = barrier
            if len({barrier[:2] for barrier in barriers.values()}) > 1:
                raise UndefinedError("threads wait at different barriers")
            if not barriers or len(self._failures) > failures_before:
                return
            name = next(iter(barriers.values()))[0]
            vote = int(_VOTES[name](bool(barrier[2]) for barrier in barriers.values()))
            threads = {position: threads[position] for position in barriers}

    def run(self, arguments):
        """The failures, by thread."""
        for block in _positions(self._grid):
            self._run_block(block, arguments)
        return self._failures


_translated = functools.lru_cache(maxsize=1)(translate)


def _scalar(scalar: Scalar):
    return convert(TYPES[scalar.type], scalar.value)


def run(source, options, launch):
    machine = Machine(source, options, launch)
    buffers = launch.buffers()
    memories = {
        name: Memory(machine, TYPES[data.dtype.name], data.tolist()) for name, data in buffers.items()
    }
    outcome = Outcome(writable={name: np.zeros(len(data), bool) for name, data in buffers.items()})
    arguments = {
        name: _scalar(value) for name, value in launch.arguments.items() if isinstance(value, Scalar)
    }
    for name, view in launch.views().items():
        cells = view.of(np.arange(len(buffers[view.buffer])))
        view.of(outcome.writable[view.buffer])[...] = True
        strides = tuple(stride // cells.itemsize for stride in cells.strides)
        arguments[name] = Array(
            memories[view.buffer], int(cells.flat[0]) if cells.size else 0, cells.shape, strides
        )
        outcome.needed[name] = arguments[name].needs
    outcome.failures = machine.run(arguments)
    outcome.memory = {name: np.array(memories[name].values, data.dtype) for name, data in buffers.items()}
    return outcome


def run_if_defined(source, options, launch):
    with contextlib.suppress(UndefinedError):
        return run(source, options, launch)
    return None
