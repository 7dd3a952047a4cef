"""A loaded graph as plain values under its ids, and a writer of workbooks."""

import io
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

LINE_ENDS = {"\r": "&#13;"}


def pairs(data):
    """Each edge's listed weight, or 1. An undirected edge comes once, in sorted order."""
    weights = data.provenance.weights
    ends = (data.ids[each.numpy()] for each in data.graph.edges())
    return {
        (source, target): 1 if weights is None else weights[place]
        for place, (source, target) in enumerate(zip(*ends, strict=True))
        if data.directed or source < target
    }


def features(data):
    return dict(zip(data.ids, data.features.to_dense().tolist(), strict=True))


def labels(data):
    if data.multilabel:
        names = [{data.class_names[c] for c in row.nonzero()} for row in data.labels]
    else:
        names = [(*data.class_names, None)[place] for place in data.labels]
    return dict(zip(data.ids, names, strict=True))


def notes(data):
    return " ".join(data.notes)


def links(data):
    """The undirected edges as one text, such as "a-b a-c", with any weights as in "a-b:2"."""
    weighted = data.provenance.weights is not None
    shown = (f"{a}-{b}" + f":{weight:g}" * weighted for (a, b), weight in pairs(data).items())
    return " ".join(sorted(shown))


def workbook(merged=(), **sheets):
    """The bytes of an .xlsx file. A sheet is a list of rows, or the XML of its rows."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value, LINE_ENDS)}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    def relationships(kind, targets):
        listed = "".join(
            f'<Relationship Id="r{n}" Type="{office}/{kind}" Target="{target}"/>'
            for n, target in enumerate(targets)
        )
        package = "http://schemas.openxmlformats.org/package/2006/relationships"
        return f'<Relationships xmlns="{package}">{listed}</Relationships>'

    names = "".join(f'<sheet name="{name}" r:id="r{n}"/>' for n, name in enumerate(sheets))
    main += f' xmlns:r="{office}"'
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    merges = merges and f"<mergeCells>{merges}</mergeCells>"
    paths = [f"worksheets/sheet{n}.xml" for n in range(len(sheets))]
    parts = {
        "_rels/.rels": relationships("officeDocument", ["xl/workbook.xml"]),
        "xl/workbook.xml": f"<workbook {main}><sheets>{names}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": relationships("worksheet", paths),
    }
    for path, rows in zip(paths, sheets.values(), strict=True):
        if not isinstance(rows, str):
            rows = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        parts[f"xl/{path}"] = f"<worksheet {main}><sheetData>{rows}</sheetData>{merges}</worksheet>"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return packed.getvalue()


def signed_tables(nodes=600, seed=0):
    """Return edges and nodes. A positive rating joins two nodes of one team, a negative one not."""
    random = np.random.default_rng(seed)
    teams, ends = random.integers(2, size=nodes), random.integers(nodes, size=(2, 4 * nodes))
    sizes = random.integers(1, 11, ends.shape[1])
    ratings = np.where(teams[ends[0]] == teams[ends[1]], sizes, -sizes)
    edges = pd.DataFrame({"source": ends[0], "target": ends[1], "rating": ratings})
    return edges, pd.DataFrame({"id": range(nodes), "team": np.array(["red", "blue"])[teams]})


def opendocument(rows, repeats=1):
    """The bytes of an .ods file with one sheet of text, each of whose rows ``repeats``."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    row = f'<table:table-row table:number-rows-repeated="{repeats}">{{}}</table:table-row>'
    body = "".join(row.format("".join(map(cell.format, cells))) for cells in rows)
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{n}="{urn}:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return packed.getvalue()
