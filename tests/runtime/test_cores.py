import threading

import pytest
import torch

from diffpalm.runtime.cores import map_on_cores

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_items_run_side_by_side_on_a_share_of_the_threads_and_keep_their_order():
    both = threading.Barrier(2, timeout=60)

    def work(item):
        both.wait()
        return item, torch.get_num_threads()

    assert list(map_on_cores(work, range(6), CPU)) == [(item, 1) for item in range(6)]


def test_a_failure_reaches_the_caller_and_leaves_later_threads_all_the_cores():
    with pytest.raises(ZeroDivisionError):
        list(map_on_cores(lambda item: 1 / item, range(4), CPU))
    found = []
    (later := threading.Thread(target=lambda: found.append(torch.get_num_threads()))).start()
    later.join()
    assert found == [2] == [torch.get_num_threads()]
