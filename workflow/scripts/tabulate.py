from calming.study.evidence import Result, write_claims
from calming.study.jobs import job

with job() as args:
    table, stamp = args.output
    write_claims(map(Result.read, args.input), table)
    stamp.write_text(args.plan.table)
