from tests.test_docs import examples


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(examples("docs/circuits.md")), names)
    assert names["trained"].score(names["table"]) > names["model"].score(names["table"])
    assert "The Sum at root.children[1].children[3] is not deterministic" in capsys.readouterr().out
