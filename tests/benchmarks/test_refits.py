import numpy as np
import pytest

from benchmarks import common, refit_tables, refit_trials
from benchmarks.refit_peers import peers
from benchmarks.refit_trials import Timing
from benchmarks.refit_workloads import WORKLOADS
from calming.precision import float64


@float64
def test_the_accuracy_check_passes_a_maximiser_and_nothing_else():
    workload = WORKLOADS["decay"]()
    ys = workload.responses(4)
    estimates = peers(workload)["MINPACK"]()(ys, 1e-10)
    accuracy = refit_trials._accuracy(workload, ys)
    assert accuracy(estimates) == 1
    estimates[0] = np.nan
    estimates[1, 0] += 2e-5 * workload.noise / workload.information[0, 0] ** 0.5
    assert accuracy(estimates) == 0.5


def test_a_peer_runs_at_the_loosest_accurate_tolerance_or_does_not_count():
    def peer(best):
        return lambda tolerance: Timing("", 1, best * (tolerance < 2e-4), 0, tolerance=tolerance)

    assert refit_trials._tighten(peer(1.0), 1.0, np.inf).tolerance == pytest.approx(1e-4)
    assert not refit_trials._tighten(peer(0.8), 1.0, np.inf).counts
    assert refit_trials._tighten(peer(1.0), 1.0, 0.1).dropped


def test_a_missed_target_is_written_into_the_page(tmp_path):
    peer, routes = Timing("peer", 6e-6, 1, 0), [Timing("a", 1e-6, 1, 0), Timing("b", 2e-6, 1, 0)]
    text = refit_tables.throughput([refit_tables.Result("curve", 3, 25, 4, routes, [peer], peer)])
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- x -->\nold\n<!-- /x -->\nafter", "utf-8")
    common.fill(page, "x", text)
    assert "| 1 (**6.0×**) | 2 (**3.0×**, missed) | 4× |\n<!-- /x -->\nafter" in page.read_text(
        "utf-8"
    )
    assert "old" not in page.read_text("utf-8")
