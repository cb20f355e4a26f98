from calming.compilation import keep_compiled
from calming.study.chunks import generate_chunk
from calming.study.jobs import Progress, job
from calming.study.layout import COMPILED

with job() as args:
    keep_compiled(COMPILED)
    scenario, tiles = args.plan.tasks[args.scenario].scenario, range(*args.tiles)
    total = len(tiles) * scenario.tile * len(scenario.sweep)
    progress = Progress(f"generate {scenario.name}", total, "replicates")
    generate_chunk(scenario, tiles, args.output[0], progress)
