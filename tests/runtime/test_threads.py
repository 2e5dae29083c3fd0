import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from mirage.runtime.threads import side_by_side

pytestmark = pytest.mark.skipif(
    "backend: OpenMP" not in torch.__config__.parallel_info(), reason="only OpenMP has a limit for each thread"
)


@pytest.fixture(autouse=True)
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def limit(item):
    time.sleep(0.01 * (item % 3))  # so that they finish out of order
    return item, torch.get_num_threads()


@pytest.mark.parametrize(("count", "each"), [(0, 4), (3, 4), (4, 1), (20, 1)])
def test_threads_are_shared_out_when_there_is_work_for_all(count, each):
    assert list(side_by_side(limit, range(count))) == [(item, each) for item in range(count)]


def test_the_callers_threads_keep_their_limit():
    list(side_by_side(limit, range(8)))
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 4


def test_a_stream_is_read_only_a_little_ahead_and_an_error_ends_it():
    items = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        list(side_by_side(lambda item: 1 / (item - 5), items))
    assert next(items) < 20
