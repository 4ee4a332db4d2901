"""Kernels to differentiate: real arithmetic through control flow, memory and other threads."""

import re

from cases import Launch, Scalar, View
from grammar import Grammar, write_program
from tree import block, statement

OPTIONS = {"rules": "duals"}
DEFINITIONS = (
    "def blend(x, y, test):\n    if test:\n        return x * y\n    return math.sin(x) - y",
    "def both(x, y):\n    return x + y, math.cos(x)",
    "def nudge(values, x):\n    values[$k] = values[$k] * math.cos(x) + values[$j]",
    "def halved(x):\n    while abs(x) > 0.3:\n        x *= 0.5\n    return x",
    "def first_above(values, x):\n    for value in values:\n"
    "        if value > x:\n            return value * x\n    return x",
    "class Spring:\n    def __init__(self, x, rate):\n        self.x, self.rate = x, rate\n\n"
    "    def pull(self, to):\n        self.x += self.rate * math.tanh(to - self.x)\n        return self.x",
)
FIRST = """\
a, b, c, n = rows[i], twins[i], flags[i], len(table)
u, v, w, k = a[0] / 9, b[1] / 11, gain / 7, 0
p, z, spring = np.array([u, 0.5, w]), complex(v, 0.25), Spring(w, 0.5)
own = cuda.local.array(4, float64)
own[:] = 0.125"""
SHARING = "\nt, tile = cuda.threadIdx.x, cuda.shared.array(64, float64)"
# How each variable reaches the result. One that a kernel leaves alone would only add to the time that it compiles in.
ENDINGS = {
    "u": "out[i, 0] += u",
    "v": "out[i, 1] = v",
    "w": "out[i, 2] -= w",
    "z": "out[i, 1] += z.real * z.imag",
    "spring": "out[i, 2] += spring.x",
    "p": "out[i, 3] += p[0] - p[1] / 2 + p[2] / 3",
    "own": "out[i, 3] += own[0] + own[1] * own[2] - own[3]",
}
_UNBOUNDED = ("sin", "sin", "cos", "tanh", "tanh", "atan", "asinh", "erf")
_BOUNDED = ("exp", "expm1", "sinh", "cosh", "tan", "asin", "acos", "atanh", "log1p", "erfc")
_POSITIVE = ("sqrt", "log", "log2", "log10", "acosh")
NUMBERS = (
    *("$x", "$x", "$y", "$y", "0.75", "k / 4", "gain / 9", "spring.x", "z.real", "z.imag", "p[$k % 3]"),
    *("a[$k] / 9", "b[c[$k] % 4] / 9", "own[$k]", "own[c[$k] % 4]", "out[i, $k] / 20", "p.sum()", "p.max()"),
    *(
        "table[(i + $k) % n] / 9",
        "table[c[$k] % n] / 9",
        "table[0] / 9",
        "table[int($x * 3.3 + 0.01) % n] / 9",
    ),
    *("<number> + <number>", "<number> - <number>", "<number> * <number>", "<number> * <number>"),
    *(
        "-<number>",
        "abs(<number>)",
        "<number> / (1 + <number> ** 2)",
        "<number> % 0.7001",
        "math.sin($x) ** 3",
    ),
    *("math.$unbounded(<number>)", "math.$unbounded(<number>)", "math.$bounded(0.8 * math.sin(<number>))"),
    *("math.$positive(1.5 + <number> ** 2)", "(1.5 + math.sin(<number>)) ** math.cos(<number>)"),
    *("math.hypot(<number>, 0.5)", "math.atan2(<number>, 1 + <number> ** 2)", "abs(z + 3j)"),
    *("min(<number>, <number>)", "max(<number>, <number>)", "<number> if <test> else <number>"),
    *(
        "math.sqrt($x) if $x > 0.01 else 0",
        "math.log($y) * $x if $y > 0.01 else $x",
        "math.floor($x + 0.01) * $y",
    ),
    *("blend(<number>, <number>, <test>)", "halved(<number>)", "first_above(p, <number>)"),
    *("<vector> @ <vector>", "math.sqrt(1 + p @ p)", "sum(item * $x for item in a) / 40"),
    *("cp.stop_gradient(<number>)", "spring.pull(<number>)"),
)
VECTORS = (
    *("p", "p", "a[1:] / 9", "own[:3] * 1", "np.array([<number>, $x, 1.0])", "<vector> + <vector>"),
    *("<vector> * <number>", "np.sin(<vector>)", "<vector>[::-1]", "np.cross(<vector>, <vector>)"),
)
TESTS = (
    "c[$k] > 0",
    "c[k % 4] % 2 == 0",
    "$x > 0.1",
    "<number> > <number> + 0.01",
    "i % 3 == 1 and $y < 0.5",
)
SIMPLE = (
    *("$x = <number>",) * 4,
    *("$x += <number>", "$x *= math.cos(<number>)", "$x, $y = $y, $x", "$x, $y = both(<number>, <number>)"),
    *("a[$k] = <number>", "a[c[$k] % 4] *= <number>", "b[$k] += <number>", "a[$k], b[$j] = b[$j], a[$k]"),
    *("own[$k] = <number>", "own[c[k % 4] % 4] *= <number>", "nudge(own, <number>)", "nudge(a, <number>)"),
    *("out[i, $k] = <number>", "out[i, k % 4] += <number>", "cuda.atomic.add(sums, c[$k] % n, <number>)"),
    *(
        "cuda.atomic.add(sums, 0, <number>)",
        "p = <vector> * 1",
        "p += np.sin(<vector>)",
        "p[$k % 3] = <number>",
    ),
    *("a[:3] = <vector>", "z = z * complex(math.sin(<number>), 0.5)", "z = cmath.exp(1j * <number>) + z / 2"),
    *("spring.rate = math.cos(<number>)", "spring.pull(<number>)", "c[$k] += 1"),
)
COMPOUND = (
    "if <test>:\n<block>",
    "if <test>:\n<block>\nelse:\n<block>",
    "for k in range(c[$k] % 5):\n<block>",
    "for k in range(c[$k] % 7, 0, -2):\n<block>",
    "for k in range(3):\n<block>\n    if <test>:\n        break",
    "for k in range(c[$k] % 4):\n    if <test>:\n        continue\n<block>\nelse:\n    $x *= $y",
    "for k in range(c[$k] ** 2 % 140):\n    $x = 0.9 * $x + 0.2 * math.sin(<number>)",
    "for k in range(c[$k] ** 2 % 90):\n    own[k % 4] = 0.5 * math.sin(own[(k + $j) % 4] + <number>)",
    "$x = math.tanh($x)\nwhile $x < 2:\n    $x += 0.4 + 0.2 * math.sin($x * $y + <number>)",
)
EARLY_RETURN = "if <test>:\n    out[i, $k] = <number>\n    return"
_EXCHANGE = "tile[t] = <number>\ncuda.syncthreads()\n{}\ncuda.syncthreads()"
MEETINGS = (
    _EXCHANGE.format("$x = tile[(t + 1 + $k) % 32] * math.cos(tile[c[$k] % 32])"),
    _EXCHANGE.format("for k in range(c[$k] % 6):\n    $x = math.sin($x * tile[k])"),
    _EXCHANGE.format("if t < 16:\n    tile[t] *= tile[t + 16]\ncuda.syncthreads()\n$x += tile[t % 16]"),
    _EXCHANGE.format("cuda.atomic.add(tile, c[$k] % 32, <number>)\ncuda.syncthreads()\n$x = tile[t] / 4"),
    *(
        "$x = cp.$group.sum(<number>) / 20",
        "$x -= cp.$group.max($y + t / 999)",
        "$x = cp.$group.min($y + t / 999)",
    ),
    "$x = cp.$group.scan(lambda x, y: x + y, <number>) / 20",
    "$x = cuda.shfl_$shuffle(0xFFFFFFFF, <number>, 1 + $k)",
    "$x *= math.cos(cuda.shfl_sync(0xFFFFFFFF, $y, c[$k] % 32))",
)
TOGETHER = (
    "if True:\n<arms>\n<block>",
    "for _ in range(cuda.blockIdx.x + $k):\n<block>\n<arms>",
    "if cuda.blockIdx.x == 0:\n<arms>\n<arms>",
)
FORMS = {"number": NUMBERS, "vector": VECTORS, "test": TESTS, "simple": SIMPLE, "compound": COMPOUND}
SHAPES = {"rows": (4,), "twins": (4,), "out": (4,), "table": (), "sums": ()}


def _words(rng):
    functions = {"unbounded": _UNBOUNDED, "bounded": _BOUNDED, "positive": _POSITIVE}
    others = {"group": ("warp", "block"), "shuffle": ("up_sync", "down_sync", "xor_sync")}
    words = {name: rng.choice(choices) for name, choices in (functions | others).items()}
    return words | dict(zip("xy", rng.sample("uvw", 2), strict=True), k=rng.randrange(4), j=rng.randrange(4))


def _grammar(rng, cooperates, room):
    """Threads meet only where all of a block's come."""
    if cooperates:
        last = tuple(rng.choices(TOGETHER, k=rng.randint(1, 2) if room > 3 else 1))
        return Grammar(DEFINITIONS, FIRST + SHARING, last, FORMS | {"arms": MEETINGS}, _words, {})
    return Grammar(DEFINITIONS, FIRST, (), FORMS | {"compound": (*COMPOUND, EARLY_RETURN)}, _words, {})


def _launch(rng, cooperates):
    blocks, block = rng.choice(((1, 32), (2, 32), (1, 64)))
    threads = blocks * block if cooperates else rng.choice((1, 3, 8, 17, 33))
    step = rng.choice((1, 1, 1, 2, -1))
    views = {name: View(name, "float64", (threads, *shape), step=step) for name, shape in SHAPES.items()}
    if rng.random() < 0.25:
        views["twins"] = views["rows"]
    others = {"flags": View("flags", "int64", (threads, 4)), "gain": Scalar("float", rng.uniform(-9, 9))}
    geometry = ((blocks,), (block,)) if cooperates else ((threads,), ())
    return Launch(*geometry, views | others, seed=rng.randrange(1000))


def _with_endings(tree):
    path = (len(tree.children) - 1, 0)
    body = tree.children[-1].children[0]
    named = set(re.findall(r"\w+", block(body.children[2:]).render()))
    endings = [statement(ending) for name, ending in ENDINGS.items() if name in named or name == "u"]
    return tree.replace_at(path, block([*body.children, *endings]))


def random_smooth_kernel(rng, room, launches):
    """A tree, its options and its launches."""
    # Threads that meet take several times as long to compile, so short kernels have fewer.
    cooperates = rng.random() < min(0.08 * room, 0.3)
    tree = _with_endings(write_program(rng, _grammar(rng, cooperates, room), room))
    return tree, OPTIONS, [_launch(rng, cooperates) for _ in range(launches)]
