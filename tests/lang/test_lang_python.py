"""Python's own constructs in a kernel: scopes, generators, lists and built-ins give Python's result, or an error."""

import numpy as np
import pytest

import ptokit
import ptokit.lang as pl


@pl.kernel
def stores(out, x: pl.Tensor[:], n, *, function):
    out[0] = function(x[:8], n)


def in_kernel(function, n):
    out = np.zeros(1, np.int64)
    stores(out, np.arange(8, dtype=np.float32), n, function=function)
    return out[0]


def comprehension_has_its_own_variable(x, n):
    j = n
    functions = [lambda: j for j in (1, 2)]  # noqa: B023
    return 10 * functions[0]() + j


def generator_is_lazy(x, n):
    items = (x[j] + n for j in (0, 1))
    x[0] = 70
    for _ in range(2):
        n = n + 1
    return sum(items)


def generator_is_used_up(x, n):
    items = (j * n for j in (1, 2))
    return sum(items) + sum(items)


def list_made_in_each_branch(x, n):
    items = [1, 2] if n > 1 else [3, 4]
    items[0] = 50
    return sum(items)


def copy_of_a_carried_list(x, n):
    items = [1, 2]
    for _ in range(n):
        items = [items[1], items[0]]
    items = list(items)
    items[0] = 50
    return sum(items)


def guarded_index(x, n):
    total = 1.0
    for i in range(n - 60):
        total += x[200 + i]
    return x[200] if n > 200 else total


@pytest.mark.parametrize(
    "function",
    [
        comprehension_has_its_own_variable,
        generator_is_lazy,
        generator_is_used_up,
        list_made_in_each_branch,
        copy_of_a_carried_list,
        guarded_index,
        lambda x, n: sum([i * j + n for i in (1, 2, 3) if i > 1 for j in (i, 5)]),
        lambda x, n: n + (range(3) == range(3)) + 2 * isinstance(range(3), range),
        lambda x, n: n + pl.cdiv(7, -2),
        lambda x, n: float(n + 2**23),
    ],
)
def test_pythons_result(function):
    for n in 0, 3:
        assert in_kernel(function, n) == function(np.arange(8, dtype=np.float32), n)


def iterator_from_before_a_loop(x, n):
    items, total = iter((1, 2)), 0
    for _ in range(n):
        for item in items:
            total += item
    return total


def generator_from_before_a_loop(x, n):
    items, total = (j for j in (1, 2)), 0
    for _ in range(n):
        total += sum(items)
    return total


def list_with_two_names_after_a_branch(x, n):
    first = [0, 1]
    second = first if n else [2, 3]
    second[0] = 5
    return first[0]


def list_with_two_names_after_a_loop(x, n):
    first = second = [0, 1]
    for _ in range(n):
        first = [first[1], first[0]]
    second[0] = 5
    return first[0]


def update_with_more_dimensions(x, n):
    x += x[None]
    return 0


@pytest.mark.parametrize(
    ("function", "n", "message"),
    [
        (iterator_from_before_a_loop, 2, "cannot advance"),
        (generator_from_before_a_loop, 2, "cannot advance a generator"),
        (list_with_two_names_after_a_branch, 1, "passed this list on as a copy"),
        (list_with_two_names_after_a_loop, 0, "passed this list on as a copy"),
        (update_with_more_dimensions, 0, "more dimensions"),
        (guarded_index, 61, "the index 200 is outside a dimension of 8"),
        (lambda x, n: max(x, x * 2).sum(), 0, "use pl.maximum"),
        (lambda x, n: x[..., ...].sum(), 0, "only one '...'"),
        (lambda x, n: pl.cdiv(7, n), -1, "positive divisor, not -1"),
        (lambda x, n: (n + 2**30) / 1, 3, "has lost some"),
        (lambda x, n: int((x.argmax() + 2**30) / 1), 0, "has lost some"),
        (lambda x, n: 2**40 + 1 if n else 0.5, 1, "has lost some"),
    ],
)
def test_a_loud_error(function, n, message):
    with pytest.raises((ptokit.CompileError, ptokit.KernelError), match=message):
        in_kernel(function, n)


def test_cdiv_rounds_up_on_the_host():
    assert [pl.cdiv(7, b) for b in (2, -1, -2)] == [4, -7, -3]


def test_attributes_that_only_plain_python_reads_are_followed():
    class Tagged(int):
        scale = 1

    number = Tagged(1)
    functions = (lambda x, n: number.scale), (lambda x, n: int("{0.scale}".format(Tagged)))  # noqa: UP030, UP032
    for Tagged.scale in 2, 3:
        assert [in_kernel(function, 0) for function in functions] == [Tagged.scale] * 2
