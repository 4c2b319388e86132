"""Random programs give NumPy's values or raise. `random_programs.py` runs more of them."""

from collections import Counter

import pytest
from random_programs import outcomes


@pytest.mark.parametrize("first", [0, 30])
def test_random_programs(first):
    counts = Counter(outcome for seed in range(first, first + 30) for outcome in outcomes(seed))
    assert counts["agreed"] > counts.total() / 3 and counts["both raised"]
    assert not [outcome for outcome in counts if outcome.startswith(("raised: library-limit", "raised: deadlock"))]
