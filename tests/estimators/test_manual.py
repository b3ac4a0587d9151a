import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "queries.md"


def test_the_examples_in_the_manual_run():
    examples, names = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL), {}
    exec("\n".join(examples), names)
    assert 0 < names["lower"] < names["estimate"] < names["upper"] < 1
