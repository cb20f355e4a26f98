"""The compiled program that refits a block of replicates, and the precision of its phases."""

import functools
from typing import Any, Literal

import jax

from calming import quick
from calming.solvers import device, fusion, groups, lanes, starts, strands
from calming.solvers.device import Layout, Machine
from calming.solvers.footprint import Footprint, gradient_program, value_and_slope
from calming.solvers.solution import Objective

_ROUGH_ELEMENTS = 128
"""The size of a replicate's arrays from which a first phase in float32 pays."""

Mode = Literal["plain", "fused", "rough"]


def one_row(ys: Any) -> Any:
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), ys)


def modes_for(where: Machine, cost: Footprint, may_be_rough: bool) -> tuple[Mode, ...]:
    """How each phase computes its gradients."""
    if where.wide:
        return ("plain",)
    if may_be_rough and cost.largest >= _ROUGH_ELEMENTS and not cost.loops:
        return ("rough", "fused")
    return ("fused",)


def _refit(
    objective: Objective,
    layout: Layout,
    modes: tuple[Mode, ...],
    task: lanes.Task,
    ys: Any,
    count: Any,
    shared: Any,
) -> Any:
    """`lanes.refit_block` for the first `count` rows of `ys`."""
    program = gradient_program(objective, task.centre, one_row(ys), shared).jaxpr
    if "fused" in modes and len(task.centre) <= strands.MOST_PARAMETERS:
        program = strands.stranded(program)

    def gradient_in(mode: Mode) -> groups.Gradient:
        rough = mode == "rough"
        block, common = jax.tree.map(fusion.narrowed, (ys, shared)) if rough else (ys, shared)
        stored = list(map(strands.stored, jax.tree.leaves(common)))

        def one(theta: Any, row: Any) -> tuple[Any, Any]:
            y = jax.tree.map(lambda leaf: leaf.at[row].get(mode="clip"), block)
            if mode == "plain":
                return value_and_slope(objective, theta, y, common)
            inputs = [theta, *jax.tree.leaves(y), *(read() for read in stored)]
            value, slope = fusion.fused(program, *inputs, rough=rough)
            return value.astype(float), slope.astype(float)

        return jax.vmap(one)

    given = None
    if task.forecast is not None:
        values = jax.vmap(objective, (None, 0, None))(task.forecast.origin, ys, shared)
        centre = task.plain_start
        given = starts.at_forecasts(task.forecast, centre, task.nudge, task.noise, ys, values)
    return lanes.refit_block(list(map(gradient_in, modes)), task, given, count, layout)


_jit = functools.partial(jax.jit, _refit, static_argnums=(0, 1, 2))
refit = _jit(compiler_options=device.OPTIONS | fusion.OPTIONS)
refit_briefly = _jit(compiler_options=device.OPTIONS | fusion.OPTIONS | quick.OPTIONS)
