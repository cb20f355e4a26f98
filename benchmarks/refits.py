"""Time Monte Carlo refits against their peers, and fill in docs/performance.md.

    python -m benchmarks.refits                  every workload; rewrites the page
    python -m benchmarks.refits decay logistic   these alone; only prints
    python -m benchmarks.refits --device gpu     on a card; rewrites the page's GPU section

Only JAX, NumPy and SciPy are needed. Peers that are not installed are left out.
"""

import argparse
import importlib.util
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import common, refit_tables, refit_trials
from benchmarks.common import in_fresh_process
from benchmarks.refit_routes import routes
from benchmarks.refit_tables import Result
from benchmarks.refit_trials import Setting
from benchmarks.refit_workloads import WORKLOADS
from calming.solvers import device

PAGE = common.DOCS / "performance.md"
_QUICK = ["decay", "logistic"]


def _target(key: str, p: int, setting: Setting) -> int:
    if setting.platform == "gpu":
        return 5
    return 1 if key == "noisy" else 12 if p >= 12 else 4


def measure(setting: Setting, key: str) -> Result:
    workload = WORKLOADS[key]()
    ours = [
        in_fresh_process(refit_trials.time_route, key, setting, name) for name in routes(workload)
    ]
    (p, n), peers = in_fresh_process(refit_trials.time_peers, key, setting, ours[0].accurate)
    fastest = min(
        (peer for peer in peers if peer.counts), key=lambda peer: peer.seconds, default=None
    )
    if fastest:
        fastest = in_fresh_process(refit_trials.time_peer_alone, key, setting, fastest)
    return Result(workload.label, p, n, _target(key, p, setting), ours, peers, fastest)


def compare(setting: Setting, key: str, result: Result) -> Result:
    """With the warm times of the routes and the fastest peer taken again, in turns."""
    if result.fastest:
        seconds = in_fresh_process(refit_trials.time_in_turns, key, setting, result.fastest)
        pairs = zip([*result.routes, result.fastest], seconds, strict=True)
        *ours, fastest = (timing._replace(seconds=warm) for timing, warm in pairs)
        result = result._replace(routes=ours, fastest=fastest)
    print(f"{key}:", *(f"{result.ratio(route):.1f}×" for route in result.routes), file=sys.stderr)
    return result


def _growth(setting: Setting) -> str:
    trial = partial(in_fresh_process, refit_trials.time_growth, "spot", setting)
    return refit_tables.growth(trial(2, 20) + trial(20, one_thread=False))


def _card() -> str:
    return device.gpu().device_kind


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS))
    parser.add_argument("--quick", action="store_true", help="two small workloads, briefly")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    arguments = parser.parse_args()
    if unknown := [key for key in arguments.workloads if key not in WORKLOADS]:
        parser.error(f"no workload is named {unknown[0]!r}; there are {', '.join(WORKLOADS)}")
    on_cpu = arguments.device == "cpu"
    machine = common.hardware("optimistix", "scipy", "scikit-learn", "statsmodels")
    if not on_cpu:
        try:
            machine = f"{in_fresh_process(_card)}; {machine}"
        except device.NoGpuError as error:
            parser.error(str(error))

    setting = Setting(arguments.device, box=0.1 if arguments.quick else 0.6)
    keys = arguments.workloads or (_QUICK if arguments.quick else list(WORKLOADS))
    # Two trials run side by side, but the comparisons that give the ratios have the caches alone.
    with ThreadPoolExecutor(min(device.cores(), 2) if on_cpu else 1) as pool:
        results = list(pool.map(partial(measure, setting), keys))
    results = list(map(partial(compare, setting), keys, results))
    throughput, costs = (
        f"{machine}.\n\n{refit_tables.throughput(results)}",
        refit_tables.costs(results),
    )
    sections = {"throughput": throughput, "costs": costs, "peers": refit_tables.all_peers(results)}
    if not on_cpu:
        sections = {"gpu": f"{throughput}\n\n{costs}"}
    whole = not (arguments.workloads or arguments.quick)
    if whole and on_cpu:
        sections["growth"] = _growth(setting)
    print(*sections.values(), sep="\n\n")
    if whole:
        for marker, text in sections.items():
            common.fill(PAGE, marker, text)
        if on_cpu and importlib.util.find_spec("matplotlib"):
            refit_tables.draw(results, PAGE.with_suffix(".png"))


if __name__ == "__main__":
    main()
