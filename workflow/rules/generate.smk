rule generate:
    input:
        files=data_files("data"),
    output:
        DATA,
    log:
        "results/logs/{scenario}/generate-{digest}-{first}-{last}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=chunk_mb("data"),
        runtime=per_attempt(30),
    params:
        run=command("generate"),
    message:
        "Generate {wildcards.scenario}, tiles {wildcards.first} to {wildcards.last}"
    shell:
        "{params.run} --scenario {wildcards.scenario} --tiles {wildcards.first} {wildcards.last} "
        "--output {output:q} 2> {log:q}"
