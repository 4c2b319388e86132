"""Compiles two kernels, runs them against NumPy on the virtual board, and then finds the fault in a third."""

import os
from pathlib import Path

import numpy as np

import ptokit

HERE = Path(os.path.relpath(Path(__file__).parent))
random = np.random.default_rng(0)


def show(title, program, report, got, want):
    assert report.ok, report.findings
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)
    print(
        f"{title}: {len(program.cpp.splitlines())} lines of C++, {report.cycles:,} modelled cycles, "
        f"within {abs(got - want).max():.0e} of NumPy"
    )


for arch in "a3", "a5":
    program = ptokit.load(HERE / "rms_norm.pto", arch, insert_sync=True)
    x, gamma = random.standard_normal((64, 256), np.float32), random.random(256, np.float32)
    y = np.empty_like(x)
    report = program.run(x, gamma, y, len(x))
    show(f"RMS norm on {arch}", program, report, y, x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * gamma)

    program = ptokit.load(HERE / "matmul.pto", arch, insert_sync=True)
    a, b = random.standard_normal((2, 512, 512)).astype(np.float16)
    c = np.empty((512, 512), np.float32)
    report = program.run(a, b, c, 512, 512, 512, blocks=4)
    show(f"Matmul on {arch}, 4 blocks", program, report, c, a.astype(float) @ b.astype(float))

print("\nA kernel that lacks one wait:\n")
x = np.ones((8, 64), np.float32)
report = ptokit.load(HERE / "missing_wait.pto").run(x, np.empty_like(x))
assert not report.ok
print(*report.findings, sep="\n")
