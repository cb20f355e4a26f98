# Snakemake reads this profile by itself, because it lies beside the Snakefile.
cores: all
scheduler: greedy
show-failed-logs: true

# The workflow holds a lock of the operating system instead, which a kill releases.
nolock: true
# Jobs write atomically, so a file that exists is whole.
ignore-incomplete: true
# Lets --report, which does not heed that, pass over the marks that a kill leaves.
rerun-incomplete: true
# A file's name holds a digest of its config and code, so Snakemake need only compare dates.
rerun-triggers: [mtime]
max-checksum-file-size: 0
