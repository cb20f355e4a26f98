from calming.compilation import keep_compiled
from calming.study.evaluate import evaluate_stored
from calming.study.jobs import Progress, job
from calming.study.layout import COMPILED

with job() as args:
    keep_compiled(COMPILED)
    scenario = args.plan.tasks[args.scenario].scenario
    progress = Progress(f"evaluate {scenario.name}", len(scenario.claims), "claims")
    evaluate_stored(scenario, args.input, args.fits, progress).write(args.output[0])
