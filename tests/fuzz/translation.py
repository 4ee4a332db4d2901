"""Prepares a kernel's source for CPython: operators follow `arithmetic`, and barriers become `yield`."""

import ast

FILENAME = "<reference>"

_FUNCTIONS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "modulo",
    ast.Pow: "power",
    ast.BitAnd: "bit_and",
    ast.BitOr: "bit_or",
    ast.BitXor: "bit_xor",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
    ast.USub: "negate",
    ast.Invert: "invert",
    ast.Lt: "less",
    ast.LtE: "at_most",
    ast.Gt: "greater",
    ast.GtE: "at_least",
    ast.Eq: "equal",
    ast.NotEq: "unequal",
}


def _name(text):
    return ast.Name(text, ast.Load())


def _call(function, *arguments):
    return ast.Call(_name(function), list(arguments), [])


def _barrier_name(node):
    name = getattr(getattr(node, "func", None), "attr", "")
    return name if name.startswith("syncthreads") else None


class _Translator(ast.NodeTransformer):
    def __init__(self, fma):
        self._fma = fma
        self._declared = {}
        self._waiting_functions = set()
        self._temporaries = 0

    def visit(self, node):
        result = super().visit(node)
        for made in result if isinstance(result, list) else [result]:
            ast.copy_location(made, node)
        return result

    def _keep(self, value):
        """An expression that evaluates `value` and keeps it, and one that reads it again."""
        self._temporaries += 1
        name = f"kept_{self._temporaries}"
        return ast.NamedExpr(ast.Name(name, ast.Store()), value), _name(name)

    def _assign(self, target, value):
        declared = self._declared.get(getattr(target, "id", None))
        return ast.Assign([target], _call(declared, value) if declared else value)

    def _term(self, node):
        is_product = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
        factors = [node.left, node.right] if is_product else [node]
        return ast.Tuple([self.visit(factor) for factor in factors], ast.Load())

    def visit_FunctionDef(self, node):
        self._declared = {}
        self.generic_visit(node)
        if any(isinstance(inner, (ast.Yield, ast.YieldFrom)) for inner in ast.walk(node)):
            self._waiting_functions.add(node.name)
        return node

    def visit_Call(self, node):
        self.generic_visit(node)
        if barrier := _barrier_name(node):
            vote = node.args[0] if node.args else ast.Constant(0)
            return ast.Yield(ast.Tuple([ast.Constant(barrier), ast.Constant(node.lineno), vote], ast.Load()))
        return ast.YieldFrom(node) if getattr(node.func, "id", None) in self._waiting_functions else node

    def visit_BinOp(self, node):
        function = _FUNCTIONS[type(node.op)]
        has_product = any(isinstance(getattr(side, "op", None), ast.Mult) for side in (node.left, node.right))
        if self._fma and has_product and function in ("add", "subtract"):
            return _call("fused_sum", _name(function), self._term(node.left), self._term(node.right))
        return _call(function, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node):
        self.generic_visit(node)
        return node if isinstance(node.op, ast.Not) else _call(_FUNCTIONS[type(node.op)], node.operand)

    def visit_Compare(self, node):
        self.generic_visit(node)
        if type(node.ops[0]) not in _FUNCTIONS:
            return node
        links, left = [], node.left
        for relation, right in zip(node.ops, node.comparators, strict=True):
            first_use, again = self._keep(right)
            links.append(_call(_FUNCTIONS[type(relation)], left, first_use))
            left = again
        return links[0] if len(links) == 1 else ast.BoolOp(ast.And(), links)

    def visit_Assign(self, node):
        self.generic_visit(node)
        return self._assign(node.targets[0], node.value) if len(node.targets) == 1 else node

    def visit_AnnAssign(self, node):
        self._declared[node.target.id] = node.annotation.id
        return self._assign(node.target, self.visit(node.value))

    def visit_AugAssign(self, node):
        if isinstance(node.target, ast.Name):
            return self._assign(
                node.target, self.visit(ast.BinOp(_name(node.target.id), node.op, node.value))
            )
        keep_array, array = self._keep(self.visit(node.target.value))
        keep_index, index = self._keep(self.visit(node.target.slice))
        value = self.visit(ast.BinOp(ast.Subscript(array, index, ast.Load()), node.op, node.value))
        return [
            ast.Expr(keep_array),
            ast.Expr(keep_index),
            self._assign(ast.Subscript(array, index, ast.Store()), value),
        ]

    def visit_For(self, node):
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(_call("count_step")))
        return node

    visit_While = visit_For


def translate(source, fma):
    tree = ast.fix_missing_locations(_Translator(fma).visit(ast.parse(source)))
    return compile(tree, FILENAME, "exec")
