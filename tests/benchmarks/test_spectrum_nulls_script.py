import spectrum_nulls


def test_spectrum_nulls(tables, monkeypatch):
    monkeypatch.setattr(spectrum_nulls, "PLANTED", {"Two": spectrum_nulls.blocks(2, 12, 0.9, 0.02)})
    labels, graphs, (planted,) = tables(spectrum_nulls.main, "--draws", 1)
    assert [row["Random labels"] for row in labels] == list(spectrum_nulls.LABELS)
    assert [row["Random graph"] for row in graphs] == list(spectrum_nulls.GRAPHS)
    assert list(planted.values()) == ["Two"] + ["100.0"] * 4
