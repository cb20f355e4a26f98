from calming.study import stamps
from calming.study.evidence import Result, write_claims
from calming.study.jobs import job

with job() as args:
    write_claims(map(Result.read, args.input), args.output[0])
    stamps.TABLE.write(args.plan.table)
