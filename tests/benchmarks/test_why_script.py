import pytest
import why

pytestmark = pytest.mark.usefixtures("two_epochs")


def test_why(tables, monkeypatch, people):
    monkeypatch.setattr(why, "GRAPHS", {"people": lambda: people})
    monkeypatch.setattr(why, "PLANTED", 100)
    monkeypatch.setattr(why, "LARGE", 200)
    removal, planted, large, nulls, wrong = tables(why.main, "--nodes", 2)
    assert [row["Removed"] for row in removal] == ["neighbours", "columns"]
    assert [row["Decides the label"] for row in planted] == ["height", "town", "neighbour"]
    assert [0 < float(row["Seconds"]) <= float(row["Most"]) for row in large] == [True, True]
    assert [row["Draws"] for row in nulls] == ["2", "2"]
    assert float(wrong[0]["Logistic regression"]) > float(wrong[0]["Chance"])
