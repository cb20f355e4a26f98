import os

from calming.compilation import cache_settings
from calming.report.notebooks import execute
from calming.study.jobs import job
from calming.study.layout import COMPILED

with job() as args:
    os.environ["CALMING_PRESET"] = args.plan.study["preset"]
    os.environ |= {name.upper(): str(value) for name, value in cache_settings(COMPILED).items()}
    execute(args.input[0], args.output[0])
