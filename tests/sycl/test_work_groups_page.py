"""The page's table and its printed output are what its example gives."""

import re

from tests.command import EXAMPLES

PAGE = (EXAMPLES.parent / "docs/work-groups.md").read_text()


def row(name):
    return re.findall(r"`(.*?)`", re.search(rf"^\| {name} \|(.*)", PAGE, re.M)[1])


def test_the_table_and_the_output_agree_with_the_example(sycl_spec, monkeypatch, capsys):
    monkeypatch.setenv("GPURT_RUNTIME", sycl_spec)
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE, re.S)), {})
    printed = capsys.readouterr().out
    assert printed == "".join(re.findall(r"```text\n(.*?)```", PAGE, re.S))
    columns = zip(row("`convention`"), row("outer size"), row("group size"), strict=True)
    assert printed.splitlines()[:-1] == [f"{name:10} {size} {group}" for name, size, group in columns]
