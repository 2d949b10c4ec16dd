"""Time of the default stress study of the bundled detector. Give a folder to keep its report."""

import sys
import tempfile
import time

from unit import unit

from fundusforge.benchmark.stress.study import stress
from fundusforge.benchmark.stress.tables import breaking_table, population_table, ranking_table

LIMIT_S = 1200


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        study = stress("detect", sys.argv[1] if sys.argv[1:] else scratch)
        whole = time.perf_counter() - start
    for table in (ranking_table, breaking_table, population_table):
        print(table(study).markdown())
    count = study.design.eyes * len(study.design.conditions)
    print(f"{count:,} photographs: {whole:.0f} s (limit {LIMIT_S} s), {whole / count / unit():.2f} F each")


if __name__ == "__main__":
    main()
