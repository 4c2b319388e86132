"""Compiles two Python kernels, runs them against NumPy on the virtual board, and then finds the fault in a third."""

import os
from pathlib import Path

import numpy as np
from matmul import matmul

import ptokit
import ptokit.lang as pl

HERE = Path(os.path.relpath(Path(__file__).parent))
random = np.random.default_rng(0)


@pl.kernel
def rms_norm(x, gamma, y):
    weights = gamma.load()
    for i in pl.range(0, len(x), 8, buffers=2):
        rows = x[i : i + 8].load()
        y[i : i + 8] = rows / pl.sqrt((rows * rows).sum(axis=1, keepdims=True) / x.shape[1] + 1e-6) * weights


def show(title, program, report, got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)
    print(
        f"{title}: {len(program.cpp.splitlines())} lines of C++, {report.cycles:,} modelled cycles, "
        f"largest difference from NumPy {abs(got - want).max():.1g}"
    )


for arch in "a3", "a5":
    x, gamma = random.standard_normal((60, 256), np.float32), random.random(256, np.float32)
    y = np.empty_like(x)
    want = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * gamma
    show(f"RMS norm on {arch}", rms_norm.compile(x, gamma, y, arch=arch), rms_norm(x, gamma, y, arch=arch), y, want)

    a, b = random.standard_normal((2, 512, 512)).astype(np.float16)
    c = np.empty((512, 512), np.float32)
    report = matmul(a, b, c, arch=arch, blocks=4)
    show(f"Matmul on {arch}, 4 blocks", matmul.compile(arch=arch), report, c, a.astype(float) @ b.astype(float))

print("\nA hand-written kernel that lacks one wait:\n")
x = np.ones((8, 64), np.float32)
report = ptokit.load(HERE / "missing_wait.pto").run(x, np.empty_like(x))
assert not report.ok
print(*report.findings, sep="\n")
