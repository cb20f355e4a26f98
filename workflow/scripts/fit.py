from contextlib import nullcontext

from calming.compilation import keep_compiled
from calming.study.chunks import fit_chunk
from calming.study.devices import own_card, require_gpu
from calming.study.jobs import Progress, job
from calming.study.layout import COMPILED

with job() as args, own_card() if args.plan.device == "gpu" else nullcontext():
    keep_compiled(COMPILED)
    if args.plan.device == "gpu":
        require_gpu()
    scenario = args.plan.tasks[args.scenario].scenario
    total = len(range(*args.tiles)) * scenario.tile * len(scenario.sweep)
    progress = Progress(f"fit {scenario.name}", total, "replicates")
    fit_chunk(scenario, args.input[0], args.output[0], progress)
