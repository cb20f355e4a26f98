"""Fail, showing the rows, unless two claims.csv files have the same verdicts."""

import sys

import pandas as pd

COLUMNS = ["claim", "part", "form", "scenario", "cell", "verdict"]

first, second = (pd.read_csv(path, keep_default_na=False)[COLUMNS] for path in sys.argv[1:])
both = first.merge(second, how="outer", indicator="file")
different = both[both["file"] != "both"]
if first.empty or len(first) != len(second) or not different.empty:
    sys.exit(f"{len(first)} rows and {len(second)} rows, which differ in:\n{different.to_string()}")
print(f"The same {len(first)} verdicts.")
