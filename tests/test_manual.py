import pytest

from ptokit.findings.finding import CODE_NAMES, ERRORS, WARNINGS, device_code
from ptokit.findings.manual import ENTRIES, explain


def test_every_kind_and_code_has_an_entry():
    assert set(ENTRIES) == {*ERRORS, *WARNINGS, *map(str, CODE_NAMES)}
    for key in ENTRIES:
        assert all(word in explain(key) for word in (f"{key}: ", "Symptom", "Cause", "Fix"))


def test_kinds_and_codes_point_at_each_other():
    assert explain("deadlock").endswith("507014, 507034")
    assert "invalid-async" in explain("507035").rpartition("See")[2]


def test_an_unknown_key_gets_the_nearest():
    with pytest.raises(LookupError, match="did you mean 'stale-signal'"):
        explain("stale-signals")


@pytest.mark.parametrize(
    ("kind", "vector", "mixed"), [("deadlock", 507034, 507014), ("misaligned", 507035, 507015), ("race", None, None)]
)
def test_the_code_follows_the_kind_and_the_core(kind, vector, mixed):
    assert (device_code(kind, True), device_code(kind, False)) == (vector, mixed)
