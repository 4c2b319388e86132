"""Clients rewrite and search our C++ as text. These tests do to it what they do."""

import re

import pytest
from shell import TEXT, output

HELPERS = """
  func.func private @supplied(!pto.ptr<f32>, index)
  func.func private @helper(%n: index) { return }
"""
CALLS = """
    func.call @supplied(%x, %rows) : (!pto.ptr<f32>, index) -> ()
    func.call @helper(%rows) : (index) -> ()
"""
MODULE = TEXT.replace("  func.func", HELPERS + "func.func").replace("    return\n", CALLS + "return\n")
HEADER = r'(?:extern "C" )?(__global__ )?AICORE void (\w+)\(([^)]*)\) \{'


@pytest.fixture(scope="module", params=["a3", "a5"])
def cpp(request):
    return output("ptoas", "--enable-insert-sync", "--pto-arch", request.param, stdin=MODULE)


def embedded(cpp):
    """The text as PyPTO pastes it into its own wrapper."""
    dropped = r"#include.*(pto-inst|cstdint|tensor\.h).*|using namespace pto;|set_ffts_base_addr\(.*"
    kept = "\n".join(line for line in cpp.splitlines() if not re.fullmatch(dropped, line.strip()))
    return re.sub(r'(extern "C" )?(__global__ )?AICORE void', "static AICORE void", kept).replace(
        "AICORE", "__aicore__"
    )


def test_pypto_can_embed_it(cpp):
    text = embedded(cpp)
    assert not re.search(r'static\s+static|extern "C"|__global__|pto-inst|using namespace|\bTensor\b', text)
    assert "static __aicore__ void supplied(__gm__ float*, int64_t);" in text
    assert all("__aicore__" in line for line in re.findall(r"^\w.*\(.*\) \{$", text, re.MULTILINE))


def test_the_entry_is_the_only_kernel_header(cpp):
    [(is_global, name, parameters)] = re.findall(HEADER, cpp)
    assert is_global and name == "scaled_rows"
    assert re.sub(r" v\d+", "", parameters) == "__gm__ float*, __gm__ float*, __gm__ float*, int64_t, int32_t"


def test_the_body_is_guarded_for_its_core(cpp):
    assert "TADD(" in re.search(r"#if defined\(__DAV_VEC__\)(.*?)#endif", cpp, re.DOTALL)[1]


def test_a_store_can_be_traced_to_its_parameter(cpp):
    parameters = re.findall(r"__gm__ float\* (\w+)", re.search(HEADER, cpp)[3])
    tensor = re.search(r"TSTORE\((\w+),", cpp)[1]
    shape, pointer = re.search(rf"GlobalTensor<.*?Shape<(.*?)>.*> {tensor} = GlobalTensor<.*?>\((\w+)", cpp).groups()
    while pointer not in parameters:
        pointer = re.search(rf"\b{pointer} = (?:\(__gm__ \w+\*\) ?)?(\w+)", cpp)[1]
    assert pointer == parameters[2] and shape == "1, 1, 1, 8, 64"


def test_loops_and_tiles_are_spelled_out(cpp):
    assert re.search(r"for \(int64_t (\w+) = \w+; \1 < \w+; \1 \+= \w+\)", cpp)
    assert "Tile<TileType::Vec, float, 8, 64, BLayout::RowMajor" in cpp
    assert not re.search(r"\b(auto|using|typedef)\b", cpp.partition("scaled_rows(")[2])
