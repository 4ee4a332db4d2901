"""Random kernels: independent threads, one thread that does everything, or blocks that share a tile."""

import dataclasses
from typing import NamedTuple

from arithmetic import TYPES
from expressions import ArrayName, Helper, Scope, Style
from statements import Statements
from tree import Node, block, expression, statement

AXES = "ijh"
STORED_TYPES = tuple(name for name in TYPES if name not in ("float", "bfloat16"))
USUAL_TYPES = ("float32", "float32", "int32", "int64", "uint8", "float64")
BLOCKS = {
    1: ((32,), (64,), (128,), (256,), (48,), (7,)),
    2: ((16, 16), (16, 8), (32, 4), (8, 8), (5, 3)),
    3: ((8, 4, 2), (4, 4, 4), (32, 2, 1)),
}


class Program(NamedTuple):
    tree: Node
    options: dict
    block: tuple
    rank: int  # Of the launch; 0 for a single thread.
    arrays: tuple
    scalars: tuple  # Pairs of a name and its type.
    guarded: bool  # It may be given more threads than its output has elements.

    def argument_names(self):
        return [array.name for array in self.arrays] + [name for name, _ in self.scalars]


def _random_style(rng):
    types = rng.choices(USUAL_TYPES if rng.random() < 0.5 else tuple(TYPES), k=rng.randint(1, 4))
    return Style(
        types=tuple(types),
        depth=rng.choice((1, 1, 2, 2, 3)),
        risk=rng.choice((0, 0, 0.03, 0.1, 0.25)),
        divergence=rng.choice((0, 0, 0.3, 1)),
    )


class _Writer(Statements):
    def __init__(self, rng):
        super().__init__(rng, _random_style(rng))
        self.tiled = self.chance(0.2)
        self.rank = rng.choice((1, 1, 1, 2, 2, 3) if self.tiled else (0, 0, 1, 1, 1, 1, 2, 2, 2, 3))
        self.block = rng.choice(BLOCKS[max(self.rank, 1)])
        self.axes = tuple(AXES[: max(self.rank, 1)])
        # Usually x runs along the last axis, which is contiguous.
        own = self.axes[::-1] if self.chance(0.7) else tuple(rng.sample(self.axes, len(self.axes)))
        out = ArrayName("out", self.stored_type(), len(own), own)
        self.outputs = (out, out._replace(name="twin"))
        self.inputs = (
            out._replace(name="a", dtype=out.dtype if self.chance(0.6) else self.stored_type()),
            ArrayName(
                "b",
                self.stored_type(),
                rank := rng.choice((1, 2, 2, 3)),
                tuple(rng.choices((*own, None), k=rank)),
            ),
            ArrayName("table", self.stored_type(), 1),
            ArrayName(
                "ids", rng.choice(("int32", "int32", "int64", "uint8", "int16", "uint32")), 1, own[-1:]
            ),
        )
        self.scalars = (
            ("s", self.some_type([name for name in TYPES if name != "bfloat16"])),
            ("big", "int64"),
        )
        self.functions = []

    def stored_type(self):
        return self.some_type(STORED_TYPES)

    def program(self):
        scope = Scope(
            uniform=("m", "n"), varying=self.axes, values=self.scalars, readable=self.inputs + self.inputs[:1]
        )
        if self.chance(0.12):
            scope = dataclasses.replace(scope, counters=self.rng.choice(("add", "max", "xor")))
        guarded = self.tiled or self.chance(0.8)
        if self.tiled:
            body = self._tiled(scope)
        else:
            body = self._independent(scope, guarded) if self.rank else self._serial(scope)
        tree = block([*self.functions, statement("def kernel():\n{}", block(body))])
        options = {"fma": False} if self.chance(0.15) else {}
        if "threadIdx" in tree.render() or self.chance(0.2):
            options["block"] = self.block
        arrays = (*self.outputs, *self.inputs, ArrayName("hits", "int32", 1))
        return Program(
            tree,
            options,
            self.block,
            self.rank,
            arrays,
            (*self.scalars, ("n", "int64"), ("m", "int64")),
            guarded,
        )

    def _with_helpers(self, scope):
        for _ in range(self.rng.choice((0, 0, 0, 1, 1, 2))):
            scope = scope.plus(helpers=[self._helper(scope)])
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
        self.functions.append(statement(f"def {helper.name}(r, u, {', '.join(passed)}):\n{{}}", block(body)))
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
                    expression(kind, name),
                )
            )
        return made

    def _work(self, scope):
        made, scope = self.declare(self._with_helpers(scope), self.rng.choice((1, 1, 2, 3)))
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
        if self.rank == 1 and self.chance(0.2):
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
        return statement(f"{target.text} = {{}}", *target.children, self.value(tile.dtype, scope))

    def _round(self, tile, scope, nesting):
        """Begins and ends with a tile that all threads may read."""
        forms = {self._exchange: 4, self._tile_product: 2, self._reduction: 1, self._vote: 0.7}
        return self.pick(forms | ({self._rounds: 4} if nesting else {}), tile, scope)

    def _refill(self, tile, scope):
        if self.chance(0.8):
            return statement("cuda.syncthreads()\n{}\ncuda.syncthreads()", self._fill(tile, scope))
        name, lanes = self.fresh("share"), ", ".join(tile.own)
        text = f"def {name}(tile, {lanes}, u):\n    cuda.syncthreads()\n    tile[{lanes}] = u\n    cuda.syncthreads()"
        self.functions.append(statement(text))
        return statement(f"{name}(tile, {lanes}, {{}})", self.value(tile.dtype, scope))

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


def random_program(rng):
    return _Writer(rng).program()
