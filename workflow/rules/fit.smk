rule fit:
    input:
        data=data_chunk,
        files=data_files("fits"),
    output:
        FITS,
    log:
        "results/logs/{scenario}/fit-{digest}-{first}-{last}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=chunk_mb("fits"),
        runtime=per_attempt(120),
    params:
        run=command("fit", PLAN.device),
    message:
        "Fit {wildcards.scenario}, tiles {wildcards.first} to {wildcards.last}"
    shell:
        "{params.run} --scenario {wildcards.scenario} --tiles {wildcards.first} {wildcards.last} "
        "--input {input.data:q} --output {output:q} 2> {log:q}"
