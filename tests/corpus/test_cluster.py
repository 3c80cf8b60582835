import itertools
import time

from lodestar.corpus.cluster import Threads


def test_results_keep_their_order_and_items_are_taken_only_as_needed():
    def job(number):
        time.sleep(0.01 * (number % 3 == 0))
        return -number

    items = itertools.count()
    results = Threads(2).map(job, items)
    assert list(itertools.islice(results, 20)) == [-number for number in range(20)]
    results.close()
    assert next(items) <= 25
