import re
import runpy
from pathlib import Path


def test_the_quickstart_prints_a_tree_a_score_and_a_time(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "quickstart.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert out.startswith("[0] all rows")
    assert "327,346 flights" in out
    assert re.search(r"in \d+\.\d+ s", out)
    assert float(re.search(r"AUC ([\d.]+)", out)[1]) > 0.72
