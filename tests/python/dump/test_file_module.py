"""What a file means without being run must be what it means when Python imports it."""

import random
import textwrap

import pytest
from support import import_file
from support.dump import dump, run_dump

pytestmark = pytest.mark.once

HEAD = "import cmath, math\nimport numpy as np\nimport cudapy as cp\n"
STORE = "\n@cp.kernel\ndef k(out: cp.complex128[:], bits: cp.uint64[:]):\n    {}\n"


def write(folder, source):
    path = folder / "kernels.py"
    path.write_text(HEAD + textwrap.dedent(source), encoding="utf-8")
    return path


def assert_same_as_python(path):
    assert dump(path, "k", "--emit", "ir") == import_file(path).k.ir(arch="sm_90")


def store_all(values):
    """Adding a float32 shows whether a float has a size."""
    lines = (
        f"bits[{n}] = C{n}" if isinstance(eval(value, NAMES), int) else f"out[{n}] = C{n} + out[0].real * 0"
        for n, value in enumerate(values)
    )
    return "".join(f"C{n} = {value}\n" for n, value in enumerate(values)) + STORE.format("\n    ".join(lines))


NAMES = {}
exec(HEAD, NAMES)


def test_computed_constants(tmp_path):
    values = """
        -7 // 2; -7 % 3; 7 % -3; 2 ** 10; 2 ** -2; 1 / 3; (1 << 64) - 1; ~5 & 0xFF; -7.5 // 2; -7.5 % 2; 1 / 2**64
        True + True; 3 if 1 < 2 <= 2 else 4; 0 or 5; not 3; 2j * (1 + 1j); round(2.5); int(-2.9); abs(-3)
        math.pi / 180; math.sqrt(2); math.ceil(math.log2(1000)); math.inf; float("-inf"); math.atan2(1, 2)
        max(3, 9, 4); min([4, 2]); sum(i * i for i in range(10) if i % 2); len(range(1, 20, 3)); (1000).bit_length()
        np.float32(0.1); np.float32(0.1) * 3; np.float32(1) / np.float64(3); np.sqrt(2); np.sqrt(np.float32(2))
        np.uint8(200) >> 1; np.int16(3) * np.uint16(5); np.int32(7) / 2; cp.float32(1 / 3); np.complex64(1 + 2j)
        np.finfo(np.float32).eps; np.iinfo("int16").min; (np.arange(6) * 0.5)[-1]; np.ones((2, 3), "f4").shape[1]
        np.array([[1, 2], [3, 4.5]])[1, 0]; (np.array([[1], [2]], np.float32) + np.arange(3))[1][2]; cmath.tau
        {"a": 1, "b": 2}["b"]; ((1, 2) + (3,) * 2)[3]; (lambda a, b=2: a * b)(4); 3 in (1, 3); math.prod((2, 3))
        ord("a") - ord("é")
    """
    values = [value.strip() for line in values.strip().splitlines() for value in line.split(";")]
    assert_same_as_python(write(tmp_path, store_all(values)))


def test_random_arithmetic(tmp_path):
    rng = random.Random(7)

    def expression(depth):
        if depth == 0:
            return rng.choice([f"({rng.randint(-99, 99)})", f"({rng.uniform(-9, 9):.3f})", "np.float32(1.7)"])
        return f"({expression(depth - 1)} {rng.choice('+ - * / % + - *'.split())} {expression(depth - 1)})"

    def is_defined(value):
        try:
            with NAMES["np"].errstate(all="raise"):
                eval(value, NAMES)
        except ArithmeticError:
            return False
        return True

    assert_same_as_python(
        write(tmp_path, store_all(list(filter(is_defined, (expression(2) for _ in range(150))))))
    )


PROGRAMS = {
    "the last binding counts": "N = 1\nN += 4\nA, (B, M) = 1, (2, N)\nN: int = M * B",
    "branches": "if math.pi > 3:\n    N = 1\nelse:\n    N = 2\nif __name__ == '__main__':\n    N = 3",
    "loops and helpers": """
        def next_power(n):
            size = 1
            while size < n:
                size *= 2
            return size
        steps = []
        for i, n in enumerate((3, 100)):
            steps.append(next_power(n) + i)
        N = steps[-1]
    """,
    "global": "N = 1\ndef grow():\n    global N\n    N += 1\ngrow()\ngrow()",
    "aliases": "a = [1, 2]\nb = a\nb[0] = 7\nb += [3]\nN = a[0] + len(a)",
    "arrays in place": "t = np.zeros((2, 2), np.int32)\nrow = t[1]\nrow += 3\nt[1, 0] = 9\nN = int(row[0] + t[1][1])",
    "a guarded import": "try:\n    from math import e as N\nexcept ImportError:\n    N = 0",
    "star imports": "from math import *\nfrom cudapy import *\nN = floor(pi * float32(2))",
    "a plain class": "class Config:\n    tile = 4\n    area = tile * tile\nN = Config.area",
    "unknown neighbours": "import os\nhome = os.getcwd()\nN = 3\nprint(home, N)\nassert home",
    "reading is harmless": "t = [1, 2]\nimport os\nx = os.getpid() + t[0] + len(t)\nN = t[1]",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_statements(name, tmp_path):
    assert_same_as_python(write(tmp_path, textwrap.dedent(PROGRAMS[name]) + STORE.format("out[0] = N")))


KERNELS = {
    "numba's spelling": """
        from cudapy import cuda, float32, void
        TILE = 8
        @cuda.jit("float32(float32)", device=True)
        def twice(v):
            return 2 * v
        @cuda.jit(void(float32[:, ::1]), fastmath=True, cache=True)
        def k(x):
            tile = cuda.shared.array((TILE, TILE + 1), float32)
            tile[0, cuda.threadIdx.x] = math.sin(x[0, 0])
            cuda.syncthreads()
            x[cuda.grid(1), 0] = twice(tile[0, 0])
    """,
    "CUDA's library": """
        from cudapy import cuda
        from cudapy.cuda import libdevice
        @cuda.jit("void(f4[:])")
        def k(x):
            x[idx] = libdevice.floor(x[0]) + cuda.libdevice.fast_expf(x[1]) + cuda.fp16.hneg(x[2])
    """,
    "the 2015 style": """
        # square : float (float)
        def square(v):
            return v * v
        # f : void (int n, float* x)
        def f(n, x):
            if idx < n:
                x[idx] = square(x[idx])
        k = cp.compile([f, square], checks=False, tuning="gpu")
    """,
    "templates": """
        @cp.template([(3, "N"), (lambda v: v + 1, "F")])
        def f(x):
            x[idx] = F(N)
        k = cp.compile(f, [cp.Void, cp.Pointer(cp.Int)])
    """,
    "a factory": """
        def make(size, dtype=np.float32):
            @cp.kernel((dtype_of[size],), **{"fma": False})
            def inner(x):
                x[idx] = x[idx] * dtype(size) + 1
            return inner
        dtype_of = {4: cp.float32[:]}
        k = make(4)
    """,
    "defaults and aliases": """
        from math import sin as wave
        Vector = cp.float64[:]
        SCALE = 2
        def helper(v, scale=SCALE):
            return wave(v) * scale
        SCALE = 3
        @cp.kernel
        def k(x: Vector):
            x[idx] = helper(x[idx]) + SCALE + np.float32(np.pi)
    """,
    "tables": """
        WEIGHTS = np.array([1, 2, 1], dtype=np.float32) / 4
        OFFSETS = ((0, 1), (1, 0))
        @cp.kernel
        def k(x: cp.float32[:]):
            for a, b in OFFSETS:
                x[idx] += WEIGHTS[idx + a] * b
    """,
    "classes": """
        from collections import namedtuple
        from dataclasses import dataclass
        from typing import NamedTuple
        Pair = namedtuple("Pair", "low, high")
        class Ray(NamedTuple):
            start: float
            step: float = 0.5
        @dataclass(frozen=True)
        class Vec:
            x: cp.float32
            y: cp.float32 = 1.0
            def __add__(self, other):
                return Vec(self.x + other.x, self.y + other.y)
            @property
            def norm(self):
                return math.sqrt(self.x * self.x + self.y * self.y)
        class TooFar(ValueError):
            pass
        ORIGIN, LIMITS = Vec(2.0), Pair(0, high=9)
        @cp.kernel
        def k(x: cp.float32[:]):
            x[idx] = (Vec(x[idx], Ray(1.0).step) + ORIGIN).norm
            if x[idx] > LIMITS.high:
                raise TooFar("far")
    """,
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernels(name, tmp_path):
    assert_same_as_python(write(tmp_path, KERNELS[name]))


def test_numba_is_cudapy(tmp_path):
    ours = dump(write(tmp_path, KERNELS["numba's spelling"]))
    assert dump(write(tmp_path, KERNELS["numba's spelling"].replace("from cudapy", "from numba"))) == ours


def test_a_file_beside_it(tmp_path, monkeypatch):
    (tmp_path / "beside_it.py").write_text("N = 5\ndef helper(v):\n    return v * N\n", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    source = "import beside_it\nfrom beside_it import helper\nN = 1" + STORE.format(
        "out[0] = helper(beside_it.N)"
    )
    assert_same_as_python(write(tmp_path, source))


UNKNOWN = {
    "input": "N = int(input())",
    "another module": "from settings import N",
    "an unknown branch": "import os\nN = 1\nif os.environ.get('X'):\n    N = 2",
    "a handler": "try:\n    import cupy\n    N = 1\nexcept ImportError:\n    N = 2",
    "an endless loop": "N = 0\nwhile True:\n    N += 1",
    "endless recursion": "def f():\n    return f()\nN = f()",
    "a huge array": "N = np.zeros((10**6, 10**6))[0, 0]",
    "a huge integer": "N = 9 ** 9 ** 9",
    "a huge list": "t = [0]\nfor _ in range(99):\n    t = t + t\nN = len(t)",
    "a function that rebinds it": "N = 1\ndef load():\n    global N\n    N = int(input())\nload()",
    "a function that changes a list": "t = [1]\ndef load():\n    t[0] = int(input())\nload()\nN = t[0]",
    "a list that escapes": "import random\nt = [1, 2]\nu = t\nrandom.shuffle(u)\nN = t[0]",
    "a method": "t = [2, 1]\nt.sort()\nN = t[0]",
    "a slice": "t = np.zeros(4)\nv = t[1:]\nv[0] = 1\nN = t[1]",
    "an attribute": "class C:\n    n = 1\nC.n = int(input())\nN = C.n",
    "a deletion": "N = 1\ndel N",
    "an error": "N = 1 // 0",
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_what_only_a_run_would_tell_is_refused(name, tmp_path):
    path = write(tmp_path, UNKNOWN[name] + STORE.format("out[0] = N"))
    result = run_dump(path, "k")
    assert result.returncode == 1
    assert result.stderr.startswith(f"{path}:{len(path.read_text().splitlines())}:14: error: ")
    assert "running line" in result.stderr or "only Python can import" in result.stderr
