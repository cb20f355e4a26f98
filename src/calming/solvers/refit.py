"""Many fits that share one centre and one factor of the information.

Replicates go through three stages, each taking only what the one before has left: gradient steps
from an expansion of the estimate, Newton's method on the gathered stragglers, and the single
fit.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from calming.precision import float64
from calming.solvers import block, device, lanes, progress, secant, second_order, starts
from calming.solvers.device import Machine
from calming.solvers.footprint import Footprint, footprint, gradient_program
from calming.solvers.forecast import Typical, forecast
from calming.solvers.single import MOST_FOR_HESSIAN, maximise, rules_for
from calming.solvers.solution import Objective, Refits, Solution, Status
from calming.solvers.staging import staged

_NEWTON_ROUNDS = 100, 200
"""The most steps of each round. The few fits that outlast one are gathered again for the next."""
_UNDECIDED = Status.STALLED, Status.NOT_FINITE
_NEAR = 0.5
"""In standard errors. A fit that stalls this close is on a ridge, where no method does better."""


def _replicates(ys: Any, on_host: bool) -> tuple[Any, int]:
    """The data in float64, but for whole numbers, which may be indices; and how many there are."""

    def convert(leaf: Any) -> Any:
        leaf = leaf if isinstance(leaf, jax.Array) and not on_host else np.asarray(leaf)
        return leaf.astype(float, copy=False) if leaf.dtype.kind == "f" else leaf

    ys = jax.tree.map(convert, ys)
    shapes = [leaf.shape for leaf in jax.tree.leaves(ys)]
    if len({shape[:1] for shape in shapes}) != 1 or not shapes[0]:
        raise ValueError(f"the data need one row for each replicate, but have the shapes {shapes}")
    return ys, shapes[0][0]


def _rows(ys: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], ys)


class Refitter:
    """Maximises L(θ, y, shared) for many y, each from the Fisher expansion at `centre`.

    `information` is F at the centre: a matrix, or a JAX pytree with a linear `solve(vector)`.
    A standard error is `noise`·F^(−1/2), and `tolerance` is in those units. Where rounding keeps a
    fit from the tolerance it has still converged, and its `error` says how close it is.

    Given what is `typical` of y, a vector, replicates start from a second-order forecast where that
    pays. `lean` is a cheaper `shared` that is tried first, whose derivatives may be NaN in
    places. A fit whose L reaches `perfect` may have switched parameters off, as a peak of no height
    does, and so is left to Newton's method.

    A `brief` job is spared what takes longer to compile than it would save: the forecast, float32
    and the compiler's best efforts.

    `fallback(start, y)` replaces the two later stages, for a model that knows a better way.
    """

    @float64
    def __init__(
        self,
        objective: Objective,
        centre: Any,
        information: Any,
        shared: Any,
        *,
        noise: float = 1.0,
        tolerance: float = 1e-5,
        bounds: tuple[Any, Any] | None = None,
        fallback: Callable[[np.ndarray, Any], Solution] | None = None,
        typical: Typical | None = None,
        lean: Any = None,
        perfect: float = np.inf,
        brief: bool = False,
        machine: Machine | None = None,
    ) -> None:
        if not tolerance >= 0:
            raise ValueError(f"tolerance must not be negative, and is {tolerance}")
        self._objective, self._fallback = objective, fallback
        self._program = block.refit_briefly if brief else block.refit
        self._machine = machine or device.machine()
        self._rules = rules = rules_for(centre, noise, bounds, float(tolerance), 0)
        self._bounded = np.isfinite([rules.lower, rules.upper]).any()
        self._resolution, self._may_be_rough, self._perfect = 0.0, False, perfect
        nudge, expansion, lean = 0 * rules.origin, None, shared if lean is None else lean
        if not hasattr(information, "solve"):
            information = secant.factor_of(information, len(rules.origin))
            if typical and not brief:
                expansion = forecast(objective, rules.origin, information, noise, typical, lean)
            nudge = starts.nudge(information, rules)
            size = np.sqrt(information.information.diagonal() @ rules.origin**2)
            self._resolution = float(np.finfo(float).eps * size / noise)
            coarsest = max(self._resolution, typical.resolution if typical else 0)
            self._may_be_rough = not brief and progress.suits_float32(tolerance, coarsest)
        phases = progress.phases(rules.tolerance, self._resolution)
        task = lanes.Task(rules.origin, nudge, information, rules.noise, phases, expansion)
        self._task, self._lean, self._shared = device.placed((task, lean, shared), self._machine)
        self._costs: dict[Any, Footprint] = {}

    @float64
    def __call__(self, ys: Any) -> Refits:
        """Refit each row of `ys`, an array or a pytree of arrays."""
        ys, count = _replicates(ys, on_host=not self._machine.wide)
        refits = Refits(
            estimate=np.empty((count, len(self._rules.origin))),
            value=np.empty(count),
            error=np.empty(count),
            status=np.zeros(count, dtype=np.int8),
            fell_back=np.empty(count, dtype=bool),
        )
        if count:
            self._take_gradient_steps(ys, refits)
        stragglers = np.flatnonzero(refits.fell_back)
        if (
            len(stragglers)
            and self._fallback is None
            and refits.estimate.shape[1] <= MOST_FOR_HESSIAN
        ):
            for most_steps, shared in zip(_NEWTON_ROUNDS, (self._lean, self._shared), strict=True):
                if len(stragglers):
                    self._take_newton_steps(ys, shared, refits, stragglers, most_steps)
                    stragglers = stragglers[np.isin(refits.status[stragglers], _UNDECIDED)]
            stragglers = stragglers[~(refits.error[stragglers] < _NEAR)]
        self._in_parallel(functools.partial(self._fit_alone, ys, refits), stragglers)
        return refits

    def _in_parallel(self, work: Callable[[Any], None], items: Sequence[Any] | np.ndarray) -> None:
        @float64
        def run(item: Any) -> None:
            with jax.default_device(self._machine.device):
                work(item)

        if self._machine.threads == 1 or len(items) < 2:
            for item in items:
                run(item)
            return
        with ThreadPoolExecutor(self._machine.threads) as pool:
            list(pool.map(run, items))

    def _cost(self, ys: Any) -> Footprint:
        row = block.one_row(ys)
        key = tuple(jax.tree.leaves(row))
        if key not in self._costs:
            program = gradient_program(self._objective, self._task.centre, row, self._lean)
            self._costs[key] = footprint(program)
        return self._costs[key]

    def _take_gradient_steps(self, ys: Any, refits: Refits) -> None:
        count = len(refits.estimate)
        rules, cost = self._rules, self._cost(ys)
        modes = block.modes_for(self._machine, cost, self._may_be_rough)
        layout = device.layout(self._machine, cost, self._task.state_bytes, len(modes), count)
        program = functools.partial(self._program, self._objective, layout, modes)
        # Blocks are left partly empty where that gives every thread one.
        share = count if self._machine.wide else -(-count // self._machine.threads)
        stride = min(max(share, layout.lanes), layout.rows)

        def refit(first: int) -> None:
            rows = slice(first, min(first + stride, count))
            size = rows.stop - first
            with staged(_rows(ys, rows), layout.rows, self._machine) as data:
                ends = program(self._task, data, size, self._lean)
                estimate, value, error = (np.asarray(part)[:size] for part in ends)
            failed = np.isinf(error) | (value >= self._perfect)
            if self._bounded:
                failed |= ((estimate < rules.lower) | (estimate > rules.upper)).any(axis=1)
            refits.estimate[rows], refits.value[rows] = estimate, value
            refits.error[rows], refits.fell_back[rows] = error + self._resolution, failed

        self._in_parallel(refit, range(0, count, stride))

    def _starts(self, reached: np.ndarray) -> np.ndarray:
        """Where gradient steps ended, or else where the way there meets a bound."""
        rules = self._rules
        if not self._bounded:
            return reached
        inside = np.clip(reached, rules.lower, rules.upper)
        # L may be singular on a bound, so a search starts just short of it.
        return np.where(inside == reached, reached, inside + (rules.origin - inside) / 16)

    def _take_newton_steps(
        self, ys: Any, shared: Any, refits: Refits, stragglers: np.ndarray, most_steps: int
    ) -> None:
        rules = self._rules._replace(most_steps=most_steps)
        p, where = refits.estimate.shape[1], self._machine
        capacity = second_order.host_capacity(p, ys)
        if where.wide:
            room = where.memory / (p * self._cost(ys).bytes + 8 * 32 * p * p)
            # Sizes in powers of 16 keep the compilations few.
            capacity = min(device.power_of_two(room), 16 ** -(-len(stragglers).bit_length() // 4))

        def search(first: int) -> None:
            rows = stragglers[first : first + capacity]
            taken = device.padded(rows, capacity) if where.wide else rows
            begun, data = self._starts(refits.estimate[taken]), _rows(ys, taken)
            if where.wide:
                found = second_order.search_on_device(self._objective, begun, data, shared, rules)
            else:
                derivatives = second_order.Derivatives(self._objective, p, data, shared)
                found = second_order.search_on_host(derivatives, begun, rules)
            for whole, part in zip(refits, found, strict=False):
                whole[rows] = np.asarray(part)[: len(rows)]

        self._in_parallel(search, range(0, len(stragglers), capacity))

    def _fit_alone(self, ys: Any, refits: Refits, row: int) -> None:
        y, rules = _rows(ys, row), self._rules
        if self._fallback is not None:
            solution = self._fallback(self._starts(refits.estimate[row].copy()), y)
        else:
            box = rules.lower, rules.upper
            solution = maximise(
                self._objective, rules.origin, y, self._shared, noise=rules.noise, bounds=box
            )
        for whole, part in zip(refits, solution, strict=False):
            whole[row] = part
