from disen_dgl import load, spectral, spectrum_page


def test_files_are_named_without_their_folders(tmp_path):
    folder = tmp_path / "secret project" / "12:30"
    folder.mkdir(parents=True)
    (folder / "edges.csv").write_text("source,target\na,b\nb,c\n")
    (folder / "nodes.csv").write_text("id,km/h\na,1\nb,2\nc,4\n")
    data = load(folder / "edges.csv", nodes=folder / "nodes.csv")
    page = spectrum_page(data, spectral.analyze(data))
    assert all(text in page for text in ("<p>edges.csv", "<p>nodes.csv", "km/h"))
    assert not any(text in page for text in (tmp_path.name, "secret", "12:30"))
