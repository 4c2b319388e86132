"""A function of run-time numbers gives on the board what it gives in Python."""

from typing import NamedTuple

import numpy as np
import pytest

import ptokit.lang as pl


def integers(a, b):
    return a // b + 10 * (a % b) + (a << 2 ^ b) - (~a & 7 | a >> 1) + abs(-a) ** 2 + sum(divmod(a, 4))


def floats(a, b):
    return max(a / b, 0.25, b) - min(a * 0.5, b) + int(a / 2) + abs(float(a)) + (a > b)


def logic(a, b):
    return (a > 0 and 12 // a > 1) + 2 * (not a or b < 0) + 4 * (-3 < a <= b) + (8 if a != b else 0.5)


def branches(a, b):
    x = 1
    if a > b:
        x, y = 2, 0.5
    elif a == 0:
        y = 3
    else:
        y = x + b
    return x * y


def early_returns(a, b):
    if a < 0:
        return -1
    if b > 0:
        if a == 0:
            return 0.5
        a += 1
    return a * b


def loops(a, b):
    total, pair = 0.0, (0, 1)
    for i in range(a, 9, 2):
        for j in range(i, b, -3):
            total += j / 2
        pair = pair[1], pair[0] + pair[1]
    return total + pair[0]


def loops_with_no_trips(a, b):
    total = 0
    for i in range(a):
        total += min(4, a - i)
    for _ in range(3, 3):
        total += 100
    return total + (a > 0) + min(a, 1)


def leaving_loops(a, b):
    total = 0
    for i in range(20):
        if i % 3 == 0:
            continue
        for j in range(i):
            if j > b:
                break
            total += 1
        if i > a:
            break
        total += i
    return total


def collatz(a, b):
    n, steps = abs(a) + 20, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    while True:
        steps += 1
        if steps % abs(b) == 0:
            break
    return steps


class Point(NamedTuple):
    x: object
    y: object

    def dot(self, other):
        return self.x * other.x + self.y * other.y


def helpers(a, b):
    def scaled(x, by=2):
        return x * by + total

    total = 0
    for i, weight in enumerate([k * k for k in range(4) if k]):
        if a == i:
            continue
        total += scaled(weight)
    return total + Point(a, b).dot(Point(b, 2)) + early_returns(b, a)


@pl.kernel
def tabulate(pairs, out, *, function):
    for i in range(len(pairs)):
        out[i] = function(pairs[i, 0], pairs[i, 1])


@pytest.mark.parametrize(
    "function",
    [integers, floats, logic, branches, early_returns, loops, loops_with_no_trips, leaving_loops, collatz, helpers],
)
def test_numbers(function):
    pairs = [(a, b) for a in (-7, 0, 2, 11) for b in (-3, 2, 5)]
    out = np.zeros(len(pairs), np.float32)
    assert tabulate(np.array(pairs, np.int32), out, function=function).findings == []
    np.testing.assert_allclose(out, [function(a, b) for a, b in pairs], rtol=1e-6)


def swapping(x, n):
    a, b = x + 0, x * 2
    for _ in range(n):
        a, b = b, a + b
    return a - b


def choosing(x, n):
    t = x + 1
    if n > 2:
        t = t * t
    else:
        t += 1
    return t if n % 2 else -t


def halving(x, n):
    t = x * n
    while t.max() > 1:
        t = t / 2
    return t


def reusing_a_name(x, n):
    t = x[:2] + 1
    total = x * t.sum()
    for i in range(n):
        t = x * i
        total += t
    return total


@pytest.mark.parametrize("arch", ["a3", "a5"])
@pytest.mark.parametrize("function", [swapping, choosing, halving, reusing_a_name])
def test_tiles_pass_through_loops_and_branches(function, arch):
    @pl.kernel
    def kernel(x, n, out):
        out[...] = function(x, n)

    x, out = np.arange(40, dtype=np.float32).reshape(4, 10), np.zeros((4, 10), np.float32)
    for n in 0, 1, 4:
        assert kernel(x, n, out, arch=arch).findings == []
        np.testing.assert_array_equal(out, function(x, n))


def test_assert_and_print(capsys):
    @pl.kernel
    def kernel(n):
        print("100%d:", n * 2, n / 2)
        assert n < 5

    assert kernel(3).ok
    assert capsys.readouterr().out == "100%d: 6 1.500000\n"
    assert [finding.kind for finding in kernel.run(5).findings] == ["trap"]
