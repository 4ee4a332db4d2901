"""Random kernels: independent threads, one thread that does everything, or threads that work together."""

import dataclasses
import math
from typing import NamedTuple

from aggregates import Aggregates
from expressions import TYPES, ArrayName, Helper, Scope, Style
from idioms import Idioms
from loops import COUNTERS, Loops
from mixtures import Mixtures
from tree import Node, block, expression, statement
from warps import Warps

AXES = "ijh"
# How often each is drawn. Kernels of the theme "njit" are those that `numba.njit` can run too.
THEMES = {
    "general": 28,
    "loops": 22,
    "numbers": 10,
    "tiles": 10,
    "warps": 10,
    "aggregates": 10,
    "idioms": 10,
    "arrays": 8,
    "objects": 8,
    "njit": 0,
    "derivatives": 0,
    "iterators": 0,
}
ATOMICS = ("add", "add", "add", "sub", "min", "max", "and_", "or_", "xor")
USUAL_TYPES = ("float32", "float32", "int32", "int64", "uint8", "float64")
BLOCKS = {
    1: ((32,), (64,), (128,), (256,), (48,), (7,)),
    2: ((16, 16), (16, 8), (32, 4), (8, 8), (5, 3)),
    3: ((8, 4, 2), (4, 4, 4), (32, 2, 1)),
}


class Program(NamedTuple):
    theme: str
    tree: Node
    options: dict
    block: tuple
    rank: int  # Of the launch; 0 for a single thread.
    arrays: tuple
    scalars: tuple  # Pairs of a name and its type.
    guarded: bool  # It may be given more threads than its output has elements.

    def argument_names(self):
        return [array.name for array in self.arrays] + [name for name, _ in self.scalars]


def _random_style(rng, theme):
    types = rng.choices(USUAL_TYPES if rng.random() < 0.5 else tuple(TYPES), k=rng.randint(1, 4))
    if theme == "njit":
        types = rng.choices([name for name in TYPES if "float16" not in name], k=3)
    return Style(
        types=tuple(types),
        depth=rng.choice((1, 1, 2, 2, 3)),
        risk=0 if theme in ("warps", "njit") else rng.choice((0, 0, 0.03, 0.1, 0.25)),
        divergence=rng.choice((0, 0, 0.3, 1)),
    )


class _Writer(Loops, Aggregates, Warps, Idioms, Mixtures):
    def __init__(self, rng, theme, room):
        super().__init__(rng, _random_style(rng, theme), room)
        self.theme, self.annotates = theme, theme != "njit"
        ranks = {"tiles": (1, 1, 1, 2, 2, 3), "warps": (1, 1, 1, 2), "loops": (0, 1, 1, 1)}
        ranks |= {"numbers": (1,), "njit": (0,)}
        self.rank = rng.choice(ranks.get(theme, (0, 0, 1, 1, 1, 1, 2, 2, 2, 3)))
        self.favourites = {"aggregates": self.aggregate_forms, "idioms": self.idiom_forms}.get(theme, dict)()
        self.block = rng.choice(BLOCKS[max(self.rank, 1)])
        self.axes = tuple(AXES[: max(self.rank, 1)])
        # Usually x runs along the last axis, which is contiguous.
        own = self.axes[::-1] if self.chance(0.7) else tuple(rng.sample(self.axes, len(self.axes)))
        out = ArrayName("out", self.stored_type(), len(own), own)
        if theme in ("loops", "warps", "numbers", "njit"):
            out = out._replace(dtype=rng.choice(("float64", "float64", "int64")))
        self.outputs = (out, out._replace(name="twin"))
        self.inputs = (
            out._replace(name="a", dtype=out.dtype if self.chance(0.6) else self.stored_type()),
            ArrayName(
                "b",
                self.stored_type(),
                rank := rng.choice((1, 2, 2, 3)),
                tuple(rng.choices((*own, None), k=rank)),
            ),
            ArrayName("table", "int64" if theme in ("numbers", "njit") else self.stored_type(), 1),
            ArrayName(
                "ids", rng.choice(("int32", "int32", "int64", "uint8", "int16", "uint32")), 1, own[-1:]
            ),
        )
        self.scalars = (
            ("s", self.some_type([name for name in TYPES if name != "bfloat16"])),
            ("big", "int64"),
        )
        self.field_types = [self.stored_type() for _ in range(3)]
        self.row_type = self.stored_type()

    def _arrays(self):
        record = ",".join(self.field_types)
        return (
            *self.outputs,
            *self.inputs,
            ArrayName("hits", self.rng.choice(("int32", "int32", "int64", "uint32")), 1),
            ArrayName("records", record, 1),
            self.outputs[0]._replace(name="written", dtype=record),
            *(ArrayName(name, self.row_type, 2, ("i", "column")) for name in ("rows", "new_rows")),
        )

    def _options(self, tree):
        if self.theme == "njit":
            return {"rules": "numba", "fma": False}
        options = {"fma": False} if self.chance(0.15) else {}
        if self.chance(0.3):
            options["rules"] = "numba"
        if self.theme == "warps" or "threadIdx" in tree.render() or self.chance(0.2):
            options["block"] = self.block
        return options

    def program(self):
        scope = Scope(
            uniform=("m", "n"), varying=self.axes, values=self.scalars, readable=self.inputs + self.inputs[:1]
        )
        if self.chance({"idioms": 0.7, "njit": 0}.get(self.theme, 0.12)):
            scope = dataclasses.replace(scope, counters=self.rng.choice(ATOMICS))
        together = {"tiles": self._tiled, "warps": self._in_warps}.get(self.theme)
        guarded = bool(together) or self.chance(0.8)
        if together:
            body = together(scope)
        else:
            body = self._independent(scope, guarded) if self.rank else self._serial(scope)
        tree = block([*self.definitions.values(), statement("def kernel():\n{}", block(body))])
        scalars = [(name, "int") for name in ("n", "m", "length")] + [("typed", self.rng.choice(COUNTERS))]
        scalars += [
            (name, "int" if kind == "int64" and self.chance(0.7) else kind) for name, kind in self.scalars
        ]
        return Program(
            self.theme, tree, self._options(tree), self.block, self.rank, self._arrays(), scalars, guarded
        )

    def _with_helpers(self, scope):
        room, favourites, self.favourites = self.room, self.favourites, {}
        for _ in range(self.rng.choice((0, 0, 0, 1, 1, 2)) if room > 25 or self.chance(0.4) else 0):
            self.room = room // 3
            scope = scope.plus(helpers=[self._helper(scope)])
        self.room, self.favourites = room, favourites
        return scope

    def _helper(self, scope):
        arrays = dict.fromkeys(array.name for array in scope.readable + scope.private + scope.owned)
        passed = (*scope.uniform, *scope.varying, *(name for name, _ in scope.values), *arrays)
        helper = Helper(self.fresh("helper"), self.some_type(), ("int64", self.some_type()), passed)
        inner = dataclasses.replace(
            scope, result=helper.result, counters="", variables=(("u", helper.parameters[1]),)
        )
        inner = inner.plus(varying=["r"])
        body = [*self.body(inner, 1, 2).children, statement("return {}", self.value(helper.result, inner))]
        self.define(helper.name, f"def {helper.name}(r, u, {', '.join(passed)}):\n{{}}", block(body))
        return helper

    def _results(self, scope):
        """Stores every variable's value where it will be compared."""
        made = []
        for number, (name, kind) in enumerate(scope.variables):
            target = self.own_element(self.outputs[number % 2])
            made.append(
                statement(
                    f"{target.text} {'+=' if number > 1 else '='} {{}}",
                    *target.children,
                    self.storable(target.kind, expression(kind, name)),
                )
            )
        return made

    def _work(self, scope):
        if self.theme in ("loops", "numbers") or (self.theme == "njit" and self.chance(0.6)):
            made, scope = self.loop_work(scope) if self.theme == "loops" else self.mixed_work(scope)
            return [*made, *self._results(scope)]
        made, scope = self.declare(self._with_helpers(scope), self.rng.choice((1, 1, 2, 3)))
        self.room = max(self.room, 4)
        if self.favourites:
            made.append(self.pick(self.favourites, scope, 0))
        return [*made, *self.body(scope, self.rng.choice((0, 1, 1, 2, 2, 3))).children, *self._results(scope)]

    def _thread_indices(self):
        names, count = ", ".join(self.axes), len(self.axes)
        by_blocks = ", ".join(
            f"cuda.blockIdx.{axis} * cuda.blockDim.{axis} + cuda.threadIdx.{axis}" for axis in "xyz"[:count]
        )
        by_name = ", ".join(f"cp.id{axis}" for axis in "xyz"[:count])
        return statement(f"{names} = {self.rng.choice((f'cuda.grid({count})',) * 3 + (by_name, by_blocks))}")

    def _inside(self):
        relation = "<=" if self.risks() else "<"
        return " and ".join(
            f"{name} {relation} out.shape[{axis}]" for axis, name in enumerate(self.outputs[0].own)
        )

    def _independent(self, scope, guarded):
        work = self._work(scope.plus(owned=self.outputs))
        if not guarded:
            return [self._thread_indices(), *work]
        if self.rank == 1 and self.chance(0.4 if self.theme == "idioms" else 0.2):
            return [statement("for i in range(cuda.grid(1), len(out), cuda.gridsize(1)):\n{}", block(work))]
        if self.chance(0.5):
            return [self._thread_indices(), statement(f"if not ({self._inside()}):\n    return"), *work]
        return [self._thread_indices(), statement(f"if {self._inside()}:\n{{}}", block(work))]

    def _serial(self, scope):
        bounds = self.rng.choice(
            ("len(out)", "len(out)", "1, len(out) - 1", "len(out) - 1, -1, -1", "0, len(out), 2")
        )
        work = self._work(scope.plus(owned=self.outputs, private=self.outputs))
        return [statement(f"for i in range({bounds}):\n{{}}", block(work))]

    def _in_warps(self, scope):
        groups = self.rng.choice(
            (["warp"], ["block"], ["warp", "block"], ["warp", "lanes"], ["warp", "block", "lanes"])
        )
        linear = f"cuda.threadIdx.x + {self.block[0]} * cuda.threadIdx.y"
        made = [self._thread_indices(), statement(f"lane = cuda.laneid\nwarp = ({linear}) // 32")]
        unowned = tuple(array._replace(own=()) for array in scope.readable if array.name != "table")
        scope = dataclasses.replace(scope, readable=unowned).plus(varying=["lane"])
        leaves = self.chance(0.35)
        if leaves:
            test = (
                self.condition(scope) if self.chance(0.4) else expression("bool", f"not ({self._inside()})")
            )
            made.append(statement("if {}:\n    return", test))
        declared, scope = self.declare(scope, self.rng.randint(1, 2))
        is_whole = not leaves and math.prod(self.block) % 32 == 0
        made += [*declared, *(self.exchange(scope, groups, is_whole) for _ in range(self.rng.randint(1, 2)))]
        return [*made, statement(f"if {self._inside()}:\n{{}}", block(self._results(scope)))]

    def _tiled(self, scope):
        lanes = tuple(f"t{axis}" for axis in "xyz"[: self.rank])
        tile = ArrayName("tile", self.stored_type(), self.rank, lanes[::-1])
        made = [self._thread_indices(), *(statement(f"{lane} = cuda.threadIdx.{lane[1]}") for lane in lanes)]
        made.append(statement(f"tile = cuda.shared.array({self.block[::-1]}, {tile.dtype})"))
        # Without a guard, a thread's own index may be out of range.
        unowned = tuple(array._replace(own=()) for array in scope.readable)
        scope = self._with_helpers(dataclasses.replace(scope, readable=unowned).plus(varying=lanes))
        declared, scope = self.declare(scope, self.rng.randint(1, 2))
        made += [*declared, self._fill(tile, scope), statement("cuda.syncthreads()")]
        made += [self._round(tile, scope, 1) for _ in range(self.rng.randint(1, 2))]
        made.append(self.update(scope, self.load(tile, scope, 1)))
        return [*made, statement(f"if {self._inside()}:\n{{}}", block(self._results(scope)))]

    def _fill(self, tile, scope):
        target = self.own_element(tile)
        return statement(
            f"{target.text} = {{}}",
            *target.children,
            self.storable(tile.dtype, self.value(tile.dtype, scope)),
        )

    def _round(self, tile, scope, nesting):
        """Begins and ends with a tile that all threads may read."""
        forms = {self._exchange: 4, self._tile_product: 2, self._reduction: 1, self._vote: 0.7}
        forms |= {self._widening_steps: 1.5, self._column: 3}
        return self.pick(forms | ({self._rounds: 4} if nesting else {}), tile, scope)

    def _refill(self, tile, scope):
        if self.chance(0.8):
            return statement("cuda.syncthreads()\n{}\ncuda.syncthreads()", self._fill(tile, scope))
        name, lanes = self.fresh("share"), ", ".join(tile.own)
        text = f"def {name}(tile, {lanes}, u):\n    cuda.syncthreads()\n    tile[{lanes}] = u\n    cuda.syncthreads()"
        self.define(name, text)
        return statement(
            f"{name}(tile, {lanes}, {{}})", self.storable(tile.dtype, self.value(tile.dtype, scope))
        )

    def _exchange(self, tile, scope):
        use = self.one(scope.plus(readable=[tile] * 6), 1)
        return statement(
            "{}\n{}\n{}", use, self.update(scope, self.load(tile, scope, 1)), self._refill(tile, scope)
        )

    def _tile_product(self, tile, scope):
        name = self.fresh("k")
        row = ", ".join([*tile.own[:-1], name])
        column = ", ".join([name, *tile.own[1:]])
        term = self.update(scope, expression(tile.dtype, f"{tile.dtype}(tile[{row}] * tile[{column}])"))
        return statement(
            f"for {name} in range({min(*self.block, 8)}):\n{{}}\n{{}}",
            block([term]),
            self._refill(tile, scope),
        )

    def _reduction(self, tile, _scope):
        name, row = self.fresh("w"), "".join(f"{lane}, " for lane in tile.own[:-1])
        return statement(
            f"cuda.syncthreads()\n{name} = {self.rng.choice((self.block[0], 'cuda.blockDim.x'))} // 2\nwhile {name} > 0:\n"
            f"    if tx < {name}:\n        tile[{row}tx] += tile[{row}tx + {name}]\n    cuda.syncthreads()\n    {name} //= 2"
        )

    def _widening_steps(self, tile, _scope):
        """Only trying each thread shows that the indices stay in the row, unless it is no power of two."""
        name, row = self.fresh("w"), "".join(f"{lane}, " for lane in tile.own[:-1])
        width = self.block[0] if self.risks() else 1 << self.block[0].bit_length() - 1
        low, high = (f"tile[{row}2 * tx - (tx & {name} - 1){more}]" for more in ("", f" + {name}"))
        return statement(
            f"cuda.syncthreads()\n{name} = 1\nwhile {name} < {width}:\n    if tx < {width // 2}:\n"
            f"        {low}, {high} = {high}, {low}\n    cuda.syncthreads()\n    {name} *= 2"
        )

    def _column(self, tile, scope):
        """The threads of a warp read elements of a few banks."""
        step = self.rng.choice((2, 4, 8, 16, 32))
        places = [f"{lane} % {extent}" for lane, extent in zip(tile.own[::-1], self.block[::-1], strict=True)]
        place = ", ".join(places) if self.rank > 1 else f"(tx * {step} + tx // 32) % {self.block[0]}"
        use = self.update(scope, expression(tile.dtype, f"tile[{place}]"))
        loop = f"for {self.fresh('k')} in range(ids[0] % 3 + 1):\n{{}}\n{{}}"
        return statement(loop, block([use]), self._refill(tile, scope))

    def _vote(self, _tile, scope):
        barrier = self.rng.choice(("count", "and", "or"))
        name = self.fresh("c")
        use = self.update(scope, expression("int64", name))
        return statement(f"{name} = int(cuda.syncthreads_{barrier}({{}}))\n{{}}", self.condition(scope), use)

    def _rounds(self, tile, scope):
        uniform = scope.with_uniform_values()
        if self.chance(0.3):
            return statement("if {}:\n{}", self.condition(uniform), block([self._round(tile, scope, 0)]))
        name = self.fresh("k")
        body = [self._round(tile, scope.plus(uniform=[name]), 0)]
        if self.chance(0.4):
            way_out = statement(
                f"if {{}}:\n    {self.rng.choice(('break', 'continue'))}",
                self.condition(uniform.plus(uniform=[name])),
            )
            body.insert(self.rng.randint(0, 1), way_out)
        return statement(
            f"for {name} in range({self.rng.choice(('2', '3', 'n % 4', 'min(m, 3)'))}):\n{{}}", block(body)
        )


def random_program(rng, theme, room):
    return _Writer(rng, theme, room).program()
