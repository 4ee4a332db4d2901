"""The project's own linters must object to what they are there for."""

import pytest

from tools import layers, tidy

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    ("path", "included", "allowed"),
    [
        ("runtime/a.cpp", "codegen/compile.h", True),
        ("codegen/a.cpp", "llvm/IR/Module.h", True),
        ("runtime/cuda/a.cpp", "cuda.h", True),
        ("bindings/dump/a.cpp", "cudapy/kernel.hpp", True),
        ("ir/a.cpp", "frontend/lower.h", False),
        ("ir/a.cpp", "../frontend/lower.h", False),
        ("ir/a.cpp", "cudapy/device.hpp", False),
        ("codegen/a.cpp", "frontend/lower.h", False),
        ("runtime/a.cpp", "llvm/IR/Module.h", False),
        ("runtime/cpu/a.cpp", "cuda.h", False),
        ("bindings/cpp/a.cpp", "Python.h", False),
        ("bindings/dump/a.cpp", "ir/module.h", False),
        ("ir/include/cudapy/a.hpp", "ir/module.h", False),
        ("ir/include/cudapy/a.hpp", "fmt/format.h", False),
    ],
)
def test_layering(path, included, allowed):
    assert (layers.objection(path, included) is None) == allowed


def test_files_that_declare_the_same_name_are_in_different_batches(tmp_path):
    texts = {"a": "int twice(int n) {}", "b": "constexpr int kLimit = 1;", "c": "const Foo& twice() {}"}
    files = [tmp_path / name for name in texts]
    for file in files:
        file.write_text(f"namespace {{\n{texts[file.name]}\n}}\n")
    batches = tidy.make_batches(files, dict.fromkeys(files, ["-O2"]))
    assert [[file.name for file in batch.files] for batch in batches] == [["a", "b"], ["c"]]
