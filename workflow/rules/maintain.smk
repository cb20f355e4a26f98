rule publish:
    input:
        figures=published_figures,
        table=rules.tabulate.output.table,
    log:
        "results/logs/publish.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    shell:
        "(mkdir -p figures && rm -f figures/*.png && "
        "cp {input.table} {input.figures}/*.png figures) 2> {log}"


# Each has the machine to itself, as it measures time.
rule benchmark:
    input:
        script=ROOT / "benchmarks" / "{name}.py",
        sources=sorted(ROOT.glob("src/calming/**/*.py")),
    output:
        touch("results/benchmarks/{name}.done"),
    log:
        "results/benchmarks/{name}.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    threads: workflow.cores
    params:
        python=sys.executable,
        root=lambda wildcards, input: Path(input.script).parents[1],
    message:
        "Run the benchmark {wildcards.name}"
    shell:
        "(cd {params.root:q} && {params.python:q} -m benchmarks.{wildcards.name}) 2>&1 | tee {log}"


rule benchmarks:
    input:
        expand(rules.benchmark.output, name=benchmarks()),
