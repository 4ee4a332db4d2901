"""Shapes that real kernels have and that passes look for."""

from expressions import INTEGERS, ArrayName
from statements import Statements
from tree import block, expression, statement


class Idioms(Statements):
    def idiom_forms(self):
        forms = {self._crowded: 8, self._registers: 6, self._store_in_each_arm: 6, self._row: 6}
        return forms | {
            self._interpolation: 6,
            self._trial_division: 2,
            self._search: 5,
            self._window: 6,
            self._segment: 5,
        }

    def _crowded(self, scope, _nesting):
        """Many threads update a few cells."""
        own = self.rng.choice(scope.varying)
        cells = ("0", "n % len(hits)", f"{own} % 2 % len(hits)", f"ids[{own} % len(ids)] % len(hits)")
        value = self.rng.choice((expression("int64", "1"), self.value(self.some_type(INTEGERS), scope, 1)))
        text = f"cuda.atomic.{scope.counters}(hits, {self.rng.choice(cells)}, int32({{}}))"
        made = statement(text, value)
        if self.chance(0.4):
            made = statement("if {}:\n{}", self.condition(scope), block([made]))
        if self.chance(0.3):
            made = statement(
                f"for {self.fresh('k')} in range({{}} % 5):\n{{}}", self.small(scope, 0), block([made])
            )
        return scope.counters and made

    def _registers(self, scope, _nesting):
        """A small local array, indexed by constants, by counters and by data."""
        name, kind, size = self.fresh("local"), self.stored_type(), self.rng.choice((2, 3, 4, 8))
        k, array = self.fresh("k"), ArrayName(name, kind, 1)
        first = self.storable(kind, self.value(kind, scope.plus(varying=[k] * 3), 1))
        works = (
            f"for {k} in range(1, {size}):\n    {name}[{k}] += {name}[{k} - 1]",
            f"{name}[0], {name}[-1] = {name}[-1], {name}[0]",
            f"{name}[{{0}} % {size}] += {name}[0]",
            f"for {k} in range({{0}} % {size}, 0, -1):\n    {name}[{k}] = {name}[{k} - 1]",
            f"for {k} in range({size} - 1):\n    if {name}[{k}] > {name}[{k} + 1]:\n"
            f"        {name}[{k}], {name}[{k} + 1] = {name}[{k} + 1], {name}[{k}]",
        )
        text = (
            f"{name} = cuda.local.array({size}, {kind})\nfor {k} in range({size}):\n    {name}[{k}] = {{1}}\n"
        )
        read = self.load(array, scope, 1) if self.chance(0.5) else expression(kind, f"{name}[{size - 1}]")
        text += "\n".join(self.rng.sample(works, 2)) + "\n{2}"
        return statement(text, self.small(scope, 1), first, self.update(scope, read))

    def _store_in_each_arm(self, scope, _nesting):
        if not scope.owned:
            return None
        usual, arms = self.rng.choice(scope.owned), []
        for _ in range(3):
            target = self.own_element(usual if self.chance(0.8) else self.rng.choice(scope.owned))
            arms.append(block([self.store(target, self.value(target.kind, scope, 1))]))
        if self.chance(0.7):
            return statement("if {}:\n{}\nelse:\n{}", self.condition(scope), *arms[:2])
        tests = self.condition(scope), self.condition(scope)
        return statement("if {0}:\n{2}\nelif {1}:\n{3}\nelse:\n{4}", *tests, *arms)

    def _row(self, scope, _nesting):
        """A thread reads a whole row, and may write one."""
        k, own = self.fresh("k"), scope.varying[0]
        row = own if self.chance(0.6) else f"{own} % len(rows)"
        item = expression(self.row_type, f"rows[{row}, {k}]")
        if self.chance(0.2):
            return statement(
                f"for {k} in rows[{row}]:\n{{}}", block([self.update(scope, item._replace(text=k))])
            )
        body = [self.update(scope, item)]
        if len(self.axes) == 1 and scope.owned and self.chance(0.5):
            name, kind = self.rng.choice(scope.variables)
            body.append(self.store(expression(self.row_type, f"new_rows[i, {k}]"), expression(kind, name)))
        return statement(f"for {k} in range(rows.shape[1]):\n{{}}", block(body))

    def _interpolation(self, scope, _nesting):
        """Floats choose a cell, whose corners are read."""
        kind, (u, v, x, y) = self.rng.choice(("float32", "float64")), map(self.fresh, "uvxy")
        whole = self.rng.choice(("int", "round", "math.floor"))
        text = f"{u}, {v} = {kind}({{}}), {kind}({{}})\n{x} = {whole}({u})\n{y} = {whole}({v})\n"
        if not self.risks():
            text += f"{x}, {y} = {x} % len(rows) - 1, {y} % rows.shape[1] - 1\n"
        corners = (f"rows[{x}{down}, {y}{right}]" for down in ("", " + 1") for right in ("", " + 1"))
        uses = [self.update(scope, expression(self.row_type, corner)) for corner in corners]
        uses.append(self.update(scope, expression(kind, f"{kind}({u} - {kind}({whole}({u})))")))
        return statement(text + "\n".join(["{}"] * 5), *(self.value(kind, scope, 1) for _ in "uv"), *uses)

    def _trial_division(self, scope, _nesting):
        number, divisor = self.fresh("number"), self.fresh("divisor")
        return statement(
            f"{number}, {divisor} = {{}} % 1000, {self.rng.choice((2, 2, 3, -7))}\n"
            f"while {divisor} * {divisor} <= {number} and {number} % ({divisor} | 1) != 1:\n    {divisor} += 1\n{{}}",
            self.small(scope, 1),
            self.update(scope, expression("int64", f"int64({divisor})")),
        )

    def _search(self, scope, _nesting):
        """The second term of a condition loads what the first has guarded."""
        k, row = self.fresh("k"), f"rows[{scope.varying[0]} % len(rows), {{0}}]"
        relation = self.rng.choice(("<", "<=", ">", "!="))
        test = f"{row.format(k)} {relation} {row.format(-1)}"
        loops = (
            f"while {k} < rows.shape[1] and {test}:\n    {k} += 1",
            f"while {k} < rows.shape[1] and {test} and ids[{k} % len(ids)] % 7 != 0:\n    {k} += 1",
            f"while True:\n    if {k} >= rows.shape[1] or {test}:\n        break\n    {k} += 1",
            f"{k} = rows.shape[1] - 1 - {k}\nwhile {k} {self.rng.choice(('>= 0', '> 0', '> m'))} and {test}:\n    {k} -= 1",
            f"for _ in range(5):\n    if {k} < rows.shape[1] and {test}:\n        {k} += 2",
        )
        use = self.update(scope, expression("int64", f"int64({k})"))
        return statement(f"{k} = {{}} % 3\n{self.rng.choice(loops)}\n{{}}", self.small(scope, 1), use)

    def _window(self, scope, _nesting):
        """A loop over the neighbours of a thread's own element."""
        k, own, reach = self.fresh("k"), scope.varying[0], self.rng.choice(("1", "2", "m", "n % 5", "m - 3"))
        bounds = (
            f"{own} - ({reach}), {own} + {reach} + 1",
            f"{own}, {own} + {reach}, {self.rng.choice((1, 2, 3))}",
            f"{own} + {reach}, {own} - 2, -1",
            f"max({own} - ({reach}), 0), min({own} + {reach} + 1, len(rows))",
        )
        use = self.update(scope, expression(self.row_type, f"rows[{k}, 0]"))
        body = [statement(f"if 0 <= {k} < len(rows):\n{{}}", block([use]))]
        if self.chance(0.3):
            body.append(
                statement(f"if {{}}:\n    {self.rng.choice(('break', 'continue'))}", self.condition(scope))
            )
            body.append(self.update(scope, expression("int64", f"int64({k})")))
        return statement(f"for {k} in range({self.rng.choice(bounds)}):\n{{}}", block(body))

    def _segment(self, scope, _nesting):
        """A loop whose bounds are data, and may need 64 bits."""
        k, first, own = self.fresh("k"), self.fresh("first"), scope.varying[0]
        offset = self.rng.choice(("0", "0", "-3", "big % 2**33", "2**31 - 9"))
        item = expression(self.row_type, f"rows[{own} % len(rows), {k} - {first}]")
        length = f"int(ids[{own} % len(ids)]) % (rows.shape[1] + {2 if self.risks() else 1})"
        return statement(
            f"{first} = int(ids[0]) + {offset}\n"
            f"for {k} in range({first}, {first} + {length}, {self.rng.choice((1, 1, 2))}):\n{{}}",
            block([self.update(scope, item), self.update(scope, expression("int64", f"int64({k})"))]),
        )
