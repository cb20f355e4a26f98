"""Whether the outputs with fixed names are whole, and were made from the present plan.

A job writes its stamp last. So no kill can leave a stale output looking current, as it could with
the metadata that Snakemake writes after the job.
"""

from pathlib import Path
from typing import NamedTuple

from calming.study.layout import RESULTS, STORE
from calming.study.sources import digest, file_digest


class Stamp(NamedTuple):
    path: Path
    outputs: tuple[Path, ...]

    def _content(self, planned: str) -> bytes:
        return digest(planned, [file_digest(output) for output in self.outputs]).encode()

    def write(self, planned: str) -> None:
        self.path.write_bytes(self._content(planned))

    def matches(self, planned: str) -> bool:
        present = all(file.is_file() for file in (self.path, *self.outputs))
        return present and self.path.read_bytes() == self._content(planned)


TABLE = Stamp(STORE / "claims.stamp", (RESULTS / "claims.csv",))
REPORT = Stamp(STORE / "report.stamp", (RESULTS / "report.html", RESULTS / "report.pdf"))
