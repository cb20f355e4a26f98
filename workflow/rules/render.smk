rule notebook:
    input:
        ancient(ROOT / "notebooks" / "{notebook}.py"),
    output:
        NOTEBOOK,
    log:
        "results/logs/notebook-{notebook}-{digest}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=per_attempt(1500),
        runtime=per_attempt(30),
    params:
        run=command("notebook"),
    message:
        "Execute the notebook {wildcards.notebook}"
    shell:
        "{params.run} --input {input:q} --output {output:q} 2> {log:q}"


rule render:
    input:
        evidence=PLAN.evidence_paths,
        notebooks=PLAN.notebook_paths,
        plan=unless_stamped(stamps.REPORT, PLAN.report),
    output:
        html=report("results/report.html", caption="../report/report.rst", category="Report"),
        pdf=report("results/report.pdf", caption="../report/report.rst", category="Report"),
        figures=directory("results/figures"),
        stamp=stamps.REPORT.path,
    log:
        "results/logs/render.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=per_attempt(2000),
        runtime=per_attempt(30),
    params:
        run=command("render"),
    message:
        "Render {output.html} and {output.pdf}"
    shell:
        "{params.run} 2> {log}"
