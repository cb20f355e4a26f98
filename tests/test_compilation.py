import subprocess
import sys

PROGRAM = """
import pathlib, sys, jax, numpy
from calming.compilation import keep_compiled
keep_compiled(pathlib.Path(sys.argv[1]))
x = numpy.float32(0)
print(jax.jit(jax.numpy.exp)(x), jax.jit(jax.numpy.cos)(x))
"""


def test_entries_that_a_writer_left_unfinished_do_no_harm(tmp_path):
    def run():
        done = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], capture_output=True)
        assert (done.stdout.split(), done.stderr) == ([b"1.0", b"1.0"], b"")

    run()
    empty, partial = tmp_path.iterdir()
    empty.write_bytes(b"")
    partial.write_bytes(partial.read_bytes()[:100])
    run()
    assert empty.stat().st_size
