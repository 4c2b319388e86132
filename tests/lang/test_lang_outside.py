"""A kernel follows the Python around it, and is compiled again only if its ops would change."""

import os
import sys
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import ptokit.lang as pl

SCALE, TABLE, ARRAY, SETTINGS, CONFIG = 1, {"scale": [1]}, np.ones(3), ModuleType("settings"), SimpleNamespace(scale=1)
SETTINGS.scale = 1
HERE = sys.modules[__name__]


class Defaults:
    scale = 1


class Pair(NamedTuple):
    first: int

    @property
    def scaled(self):
        return self.first * SCALE


PAIR = Pair(1)


def helper(x, by=1):
    return x * by * SCALE


@pl.kernel
def inner(x, *, by=1):
    return x * by * SCALE


@pl.kernel
def apply(y, *, function):
    y[0] = function(y[1])


def value(function):
    y = np.ones(2, np.float32)
    apply(y, function=function)
    return y[0]


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (lambda x: x * SCALE, lambda patch: patch.setattr(HERE, "SCALE", 3)),
        (lambda x: helper(x), lambda patch: patch.setattr(HERE, "SCALE", 3)),
        (lambda x: inner(x), lambda patch: patch.setattr(HERE, "SCALE", 3)),
        (lambda x: x * sum(map(helper, [1])), lambda patch: patch.setattr(HERE, "SCALE", 3)),
        (lambda x: x * PAIR.scaled, lambda patch: patch.setattr(HERE, "SCALE", 3)),
        (lambda x: x * Pair(1).scaled, lambda patch: patch.setattr(HERE, "SCALE", 3)),
        (partial(helper, by=1), lambda patch: patch.setattr(HERE, "SCALE", 3)),
        (lambda x: helper(x), lambda patch: patch.setattr(helper, "__defaults__", (3,))),
        (lambda x: helper(x), lambda patch: patch.setattr(HERE, "helper", partial(helper, by=3))),
        (lambda x: abs(x), lambda patch: patch.setattr(HERE, "abs", partial(helper, by=3), raising=False)),
        (lambda x: x * TABLE["scale"][0], lambda patch: patch.setitem(TABLE, "scale", [3])),
        (lambda x: x * SETTINGS.scale, lambda patch: patch.setattr(SETTINGS, "scale", 3)),
        (lambda x: x * getattr(SETTINGS, "other", 1), lambda patch: patch.setattr(SETTINGS, "other", 3, raising=False)),
        (lambda x: x * CONFIG.scale, lambda patch: patch.setattr(CONFIG, "scale", 3)),
        (lambda x: x * Defaults.scale, lambda patch: patch.setattr(Defaults, "scale", 3)),
        (lambda x: x * int(os.environ.get("KERNEL_SCALE", "1")), lambda patch: patch.setenv("KERNEL_SCALE", "3")),
    ],
)
def test_a_change_is_followed(function, change, monkeypatch):
    assert value(function) == 1
    y = np.ones(2, np.float32)
    assert apply.compile(y, function=function) is apply.compile(y, function=function)
    change(monkeypatch)
    assert value(function) == 3


def test_closures_and_what_they_hold():
    scale, table, array = 1, [1], np.ones(2)

    def function(x):
        return x * scale * table[0] * array[1]

    assert value(function) == 1
    scale = 2
    assert value(function) == 2
    table[0] = 3
    assert value(function) == 6
    array[1] = 5
    assert value(function) == 30


def test_constants_that_are_equal_but_not_alike():
    @pl.kernel
    def kernel(y, *, config):
        y[0] = config[0] if isinstance(config, tuple) else config.scale

    y, config = np.ones(1, np.float32), Defaults()
    for zero in 0.0, -0.0:
        kernel(y, config=(zero,))
        assert np.signbit(y[0]) == np.signbit(zero)
    for config.scale in 2, 3:
        kernel(y, config=config)
        assert y[0] == config.scale


def test_plain_data_that_has_not_changed_is_not_read_again(capsys):
    @pl.kernel
    def kernel(y):
        print("compiled")
        y[0] = helper(y[0]) * TABLE["scale"][0] * ARRAY[0] * SETTINGS.scale * np.float32(2)

    y = np.ones(1, np.float32)
    kernel(y)
    kernel(y)
    assert y[0] == 4 and capsys.readouterr().out == "compiled\n"
