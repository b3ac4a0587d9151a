from tests.test_docs import examples


def test_the_examples_run():
    names = {}
    exec("\n".join(examples("docs/infinite-trees.md")), names)
    given = {"island": "Biscoe"}
    assert 0.6 < names["model"].probability({"species": "Gentoo"}, given) < 0.85
