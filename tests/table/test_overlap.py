import threading
from itertools import count

import pytest

from sumprod.table.overlap import read_ahead, write_behind

PATIENCE = 30


def test_exactly_one_batch_is_read_ahead():
    asked = [threading.Event() for _ in range(3)]
    batches = read_ahead(event.set() or i for i, event in enumerate(asked))
    assert next(batches) == 0
    assert asked[1].wait(PATIENCE) and not asked[2].wait(0.05)
    assert list(batches) == [1, 2]


def test_a_fault_in_reading_comes_after_the_batches_before_it():
    batches = read_ahead(1 / n for n in (1, 0))
    assert next(batches) == 1
    with pytest.raises(ZeroDivisionError):
        next(batches)


def test_a_batch_is_written_while_the_next_is_made():
    made, written = [threading.Event() for _ in range(4)], []

    def write(i):
        assert i in (0, 3) or made[i + 1].wait(PATIENCE)
        written.append(i)

    write_behind(write, (event.set() or i for i, event in enumerate(made)))
    assert written == [0, 1, 2, 3]


def test_a_fault_in_writing_stops_the_work_even_in_the_last_batch():
    endless = count()
    for batches in (endless, range(3)):
        with pytest.raises(ZeroDivisionError):
            write_behind(lambda i: 1 / (i - 2), batches)
    assert next(endless) == 4
