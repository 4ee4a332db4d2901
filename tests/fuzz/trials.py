"""Makes a trial of a seed, and shrinks one that fails."""

import ast
import random
import time
from typing import NamedTuple

import compare
import reference
from cases import Case, Scalar, View
from functions import random_function
from grammar import random_plain_kernel
from iterators import iterator_grammar
from kernels import random_program
from launches import random_launches
from objects import object_grammar
from small_arrays import array_grammar
from smooth import random_smooth_kernel
from tree import BLOCK, STATEMENT, Node, expression, source_of

GRAMMARS = {"arrays": array_grammar, "objects": object_grammar, "iterators": iterator_grammar}


class Trial(NamedTuple):
    tree: Node
    options: dict
    launches: list

    def case(self):
        source, names = source_of(self.tree, list(self.launches[0].arguments) if self.launches else [])
        launches = [
            one._replace(arguments={name: one.arguments[name] for name in names}) for one in self.launches
        ]
        return Case(source, self.options, launches)

    def text(self):
        """The case with no needless brackets."""
        case = self.case()
        return Case(ast.unparse(ast.parse(case.source)), case.options, case.launches).text()


class Recipe(NamedTuple):
    seed: int
    theme: str  # One of `kernels.THEMES`, or "jit".
    size: int  # After this many choices of a form, the kernel is finished off with the smallest.
    launches: int


def _with_outcomes(trial):
    case = trial.case()
    return trial, [reference.run_if_defined(case.source, case.options, launch) for launch in case.launches]


def _function(rng, recipe):
    return _with_outcomes(Trial(*random_function(rng, min(recipe.launches, 2))))


def _plain_kernel(rng, recipe):
    grammar, room = GRAMMARS[recipe.theme](rng), rng.randint(3, max(recipe.size // 2, 3))
    return _with_outcomes(Trial(*random_plain_kernel(rng, grammar, room, min(recipe.launches, 2))))


def _smooth_kernel(rng, recipe):
    room = rng.randint(1, max(recipe.size // 3, 2))
    return _with_outcomes(Trial(*random_smooth_kernel(rng, room, min(recipe.launches, 2))))


def _kernel(rng, recipe):
    program = random_program(rng, recipe.theme, rng.randint(recipe.size // 3, recipe.size))
    source, names = source_of(program.tree, program.argument_names())
    launches, outcomes = random_launches(rng, program, source, names, recipe.launches)
    return Trial(program.tree, program.options, launches), outcomes


def _generate(recipe):
    """The seed's first program that has a launch with a defined result."""
    rng = random.Random(recipe.seed)
    makers = {"jit": _function, "derivatives": _smooth_kernel, **dict.fromkeys(GRAMMARS, _plain_kernel)}
    make = makers.get(recipe.theme, _kernel)
    while True:
        trial, outcomes = make(rng, recipe)
        if any(outcomes):
            return trial, outcomes


def trial_of(recipe):
    return _generate(recipe)[0]


def attempt(recipe, settings):
    """The counts of what was done on each device, and a finding or None."""
    trial, outcomes = _generate(recipe)
    tallies = {}
    return tallies, compare.check(trial.case(), settings, outcomes, tallies)


def check_candidate(trial, settings):
    """As `compare.check`, but a trial that shrinking has made meaningless passes."""
    try:
        return compare.check(trial.case(), settings)
    except (SyntaxError, NameError, TypeError, LookupError, AttributeError, ArithmeticError, ValueError):
        return None


def _simpler_nodes(node):
    if node.kind == BLOCK:
        for number, child in enumerate(node.children):
            before, after = node.children[:number], node.children[number + 1 :]
            yield node._replace(children=before + after)
            for inner in child.children:
                if inner.kind in (BLOCK, STATEMENT):
                    yield node._replace(
                        children=before + (inner.children if inner.kind == BLOCK else (inner,)) + after
                    )
    elif node.kind != STATEMENT and node.children:
        yield expression(
            node.kind, {"int64": "1", "float": "1.0", "bool": "True"}.get(node.kind, f"{node.kind}(1)")
        )
        yield from (inner for path, inner in node.walk() if inner.kind == node.kind and 0 < len(path) <= 3)


def _simpler_launches(launch):
    for axis, count in enumerate(launch.extent):
        for fewer in sorted({1, count // 2} - {0, count}):
            yield launch._replace(extent=(*launch.extent[:axis], fewer, *launch.extent[axis + 1 :]))
    for name, value in launch.arguments.items():
        if isinstance(value, Scalar):
            simpler = value._replace(value=type(value.value)(1))
        else:
            simpler = View(name, value.dtype, value.shape, value.fill)
        if simpler != value:
            yield launch.with_argument(name, simpler)


def _simpler(trial):
    """Lists of candidates, one for each part of the trial, the largest parts first."""
    launches = trial.launches
    fewer = [[one] for one in launches] + [launches[:n] + launches[n + 1 :] for n in range(len(launches))]
    yield (trial._replace(launches=kept) for kept in fewer if len(launches) > 1)
    for path, node in trial.tree.walk():
        yield (trial._replace(tree=trial.tree.replace_at(path, simpler)) for simpler in _simpler_nodes(node))
    for n, launch in enumerate(launches):
        yield (
            trial._replace(launches=[*launches[:n], one, *launches[n + 1 :]])
            for one in _simpler_launches(launch)
        )


def _improve(trial, first_part, still_fails, deadline):
    for part, candidates in enumerate(_simpler(trial)):
        for candidate in candidates if part >= first_part else ():
            if time.monotonic() > deadline:
                return None
            if still_fails(candidate):
                return candidate, part
    return None


def shrink(trial, still_fails, seconds):
    """A smaller trial for which `still_fails` holds."""
    deadline = time.monotonic() + seconds
    before = None
    while trial != before:
        before, part = trial, 0
        while better := _improve(trial, part, still_fails, deadline):
            trial, part = better
    return trial
