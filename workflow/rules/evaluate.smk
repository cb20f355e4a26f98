rule evaluate:
    input:
        data=data_chunks,
        fits=fits_chunks,
        files=data_files("evidence"),
    output:
        EVIDENCE,
    log:
        "results/logs/{scenario}/evaluate-{digest}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=evaluate_mb,
        runtime=per_attempt(120),
    params:
        run=command("evaluate"),
    message:
        "Evaluate {wildcards.scenario}"
    shell:
        "{params.run} --scenario {wildcards.scenario} --input {input.data:q} --fits {input.fits:q} "
        "--output {output:q} 2> {log:q}"


rule tabulate:
    input:
        evidence=PLAN.evidence_paths,
        plan=unless_stamped(stamps.TABLE, PLAN.table),
    output:
        table=report("results/claims.csv", caption="../report/claims.rst", category="Verdicts"),
        stamp=stamps.TABLE.path,
    log:
        "results/logs/tabulate.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=per_attempt(500),
        runtime=per_attempt(10),
    params:
        run=command("tabulate"),
    message:
        "Write {output.table}"
    shell:
        "{params.run} --input {input.evidence:q} --output {output.table} 2> {log}"
