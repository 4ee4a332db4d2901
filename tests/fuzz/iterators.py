"""Random generator functions that are read in steps, beside sets, dicts and lists of instances."""

from grammar import Grammar

DEFINITIONS = (
    "import itertools",
    "class Mark:\n    def __init__(self, n, place):\n        self.n = n\n        self.place = place",
    "def bump(row):\n    row[$k] = (row[$k] + 3) % 11\n    return row[0]",
    "def inner(row, n):\n    for j in range(n % 3):\n        yield row[j] + n\n    yield bump(row)",
    "def first(row, n):\n<arms>\n<arms>\n    yield n",
    "def second(row, n):\n    yield -n\n<arms>\n<arms>\n<arms>",
)
FIRST = """\
row, total = rows[i], 0
g, h = <source>, <source>
seen, counts, marks = {1}, {0: 1}, [Mark(0, 0)]"""
RESULTS = (
    *("total", "next(g, -1)", "next(h, -1)", "len(seen) + 100 * sum(seen)"),
    *("sum((j + 1) * (key + counts[key]) for j, key in enumerate(counts))", "marks[-1].n + 101 * len(marks)"),
)
# The statements of a generator function.
STEPS = (
    *("yield n", "yield row[$k]", "yield bump(row)", "n += 1", "bump(row)", "yield from inner(row, n)"),
    *("yield from row[:2]", "if row[$k] > n % 5:\n    yield n + 1", "if row[$k] > 6:\n    return"),
    "for j in range($k % 4):\n<arms>\n    if row[j] > 2:\n        continue\n    yield j",
    "for x in row[:2]:\n<arms>\n    if x > 4:\n        break\nelse:\n    yield n - 1",
    "while n < 6:\n    n += 2\n<arms>",
    "if n % 2:\n<arms>\nelse:\n    yield 7",
)
SOURCES = (
    *("first(row, $k)", "second(row, $k)", "first(row, row[$k] % 4)", "iter(row)", "reversed(row[:$k])"),
    *("(x + total % 3 for x in row if x % 2)", "(bump(row) for _ in range($k))"),
    *("(x * y for x in row[:3] if x for y in range(x % 3))", "itertools.chain(row[:2], inner(row, $k))"),
    *("(a - b for a, b in zip(<source>, <source>))", "itertools.islice(<source>, $k)", "map(abs, <source>)"),
)
NUMBERS = (
    "$k",
    "row[$k]",
    "total % 7",
    "next($g, $k)",
    "next($g, 0)",
    "counts.get(<number> % 5, 2)",
    "max(seen)",
)
TESTS = ("row[$k] > 0", "<number> % 2 == 0", "<number> % 6 in seen", "<number> % 5 in counts")
SIMPLE = (
    *("total = (total * 3 + <number>) % 1009",) * 3,
    *("row[$k] = <number> % 11", "seen.add(<number> % 6)", "seen.discard(2 + <number> % 4)"),
    *("counts[<number> % 5] = <number>", "total += counts.pop(1 + <number> % 4, 0)"),
    *(
        "if len(marks) < 9:\n    marks.append(Mark(<number>, len(marks)))",
        "marks.sort(key=lambda mark: mark.n)",
    ),
)
COMPOUND = (
    "if <test>:\n<block>",
    "if <test>:\n<block>\nelse:\n<block>",
    "for _ in range(row[$k] % 3):\n<block>",
    "for item in $g:\n    total += item\n<block>\n    if <test>:\n        break",
    "for a, b in zip(<source>, $g):\n    total += a - 2 * b\n<block>",
)
FORMS = {
    "arms": STEPS,
    "source": SOURCES,
    "number": NUMBERS,
    "test": TESTS,
    "simple": SIMPLE,
    "compound": COMPOUND,
}


def iterator_grammar(_rng):
    last = tuple(f"out[i, {column}] = {result}" for column, result in enumerate(RESULTS))
    arguments = {"rows": ("int64", (8,)), "out": ("int64", (len(RESULTS),))}
    return Grammar(DEFINITIONS, FIRST, last, FORMS, _words, arguments)


def _words(rng):
    return {"k": rng.randrange(8), "g": rng.choice("gh")}
