import json
from pathlib import Path

import pytest
from command_tools import SHOPS

from ckmeans.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder with two small files, and check its status."""
    monkeypatch.chdir(tmp_path)
    Path("points.txt").write_text("0\t0\n0\t2\n10\t0\n10\t2\n10\t1\n")
    Path("shops.csv").write_text(SHOPS, encoding="utf-8")

    def run(line, status=0):
        try:
            actual = main(line.split())
        except SystemExit as stop:
            actual = stop.code
        captured = capsys.readouterr()
        assert actual == status, captured.err
        return json.loads(captured.out) if "--json" in line else captured

    return run
