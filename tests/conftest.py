import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from armful.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        result = CliRunner().invoke(main, line.split() if isinstance(line, str) else line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def data():
    folder = Path(os.environ.get("ARMFUL_DATA", "missing")).absolute()
    if not folder.is_dir():
        pytest.skip("set ARMFUL_DATA to the folder of real tables (see docs/benchmarks.md)")
    return folder
