"""What the tests of the commands share."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import ckmeans

SHOPS = (
    "Shops in 2024\n\n"
    "code;note;x;y;Cluster\n"
    "007;=1+1;0,0;0,50;a\n"
    '010;"two; parts";0,0;1,50;a\n'
    "020;Zürich;10,0;0,50;b\n"
    "030;;10,0;1,50;b\n"
)


def cells(path):
    with open(path, encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream))


def in_new_process(*arguments, **options):
    source = str(Path(ckmeans.__file__).parents[1])
    environment = {**os.environ, "PYTHONPATH": source}
    return subprocess.run([sys.executable, *arguments], env=environment, check=False, **options)
