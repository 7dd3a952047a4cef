"""GraphML, GEXF, GML and Pajek, as other programs write them."""

import json

import pytest
from graphs import features, labels, links, notes, pairs

from disen_dgl import InputError, load


def graphml(keys, body, direction="undirected"):
    declared = "".join(
        f'<key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>'
        for name, kind in keys.items()
    )
    return f'<graphml>{declared}<graph edgedefault="{direction}">{body}</graph></graphml>'


def nodes(**columns):
    return "".join(
        f'<node id="n{number}">'
        + "".join(f'<data key="{key}">{values[number]}</data>' for key, values in columns.items())
        + "</node>"
        for number in range(3)
    )


def test_drawing_is_no_feature_but_a_place_on_a_map_is(write):
    place = {"x": [1, 2, 3], "y": [4, 5, 7]}
    drawn = {**place, "r": [0, 9, 255], "size": [1, 2, 3], "age": [20, 30, 50]}
    for columns, width in ((drawn, 1), (place, 2)):
        data = load(write("g.graphml", graphml(dict.fromkeys(columns, "double"), nodes(**columns))))
        assert (data.num_features, "not used (drawing)" in notes(data)) == (width, width == 1)


def test_graphml_values(write):
    keys = {"age": "double", "label": "boolean", "count": "int", "about": "string"}
    body = nodes(
        age=[" 3 ", " ", "-Inf"],
        label=["\n true ", "", "true"],
        count=["1.0", "2", "3"],
        about=["<b>x</b>", "x", "y"],
    )
    data = load(write("g.graphml", graphml(keys, body)))
    assert labels(data) == {"n0": "True", "n1": None, "n2": "True"}
    # The features are: about is x, about is rare, age, age is missing, count.
    assert [row[:4] for row in features(data).values()] == [
        [1, 0, 0, 0],
        [1, 0, 0, 1],
        [0, 1, 0, 1],
    ]
    assert "infinite values count as missing, in 'age'" in notes(data)


def test_graphml_default_for_all_nested_graph_and_undirected_edge(write):
    body = """<node id="a"><graph><node id="b"/><edge source="b" target="c"/></graph></node>
        <node id="c"/><edge source="a" target="b" directed="false"/>"""
    key = '<key id="w" for="all" attr.name="weight" attr.type="int"><default>4</default></key>'
    text = graphml({}, body, "directed").replace("<graph ", key + "<graph ")
    found = pairs(load(write("g.graphml", text), directed=True))
    assert found == {("a", "b"): 4, ("b", "a"): 4, ("b", "c"): 4}


def test_gml_values(write):
    text = """graph [ directed 1
        node [ id 1 age -Inf team " x " home [ floor 1 ] graphics [ x 1 y 2 ] ]
        node [ id 2 age 1e2 team "" home [ floor 5 ] graphics [ x 3 y 4 ] ]
        node [ id 3 age NaN team "x" home [ floor 9 ] ]
        edge [ source 1 target 2 weight 1e-3 ] edge [ source 2 target 3 directed 0 ] ]"""
    data = load(write("g.gml", text), label="team", directed=True)
    assert pairs(data) == {("1", "2"): 0.001, ("2", "3"): 1, ("3", "2"): 1}
    assert labels(data) == {"1": "x", "2": None, "3": "x"}
    assert "numbers, scaled: 'age', 'home.floor'" in notes(data)


def test_gexf(write):
    text = """<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz">
        <graph defaultedgetype="directed"><attributes class="node">
        <attribute id="0" title="team" type="integer"><default>7</default></attribute></attributes>
        <nodes><node id="a" label="Ann"><viz:position x="1" y="2"/><viz:color hex="#ff0000"/></node>
        <node id="b" label="Ann"><attvalues><attvalue for="0" value=""/></attvalues></node>
        <node id="c" label="Cy"/></nodes>
        <edges><edge source="a" target="b" weight="2"/><edge source="a" target="b"/>
        <edge source="b" target="c" type="undirected"/></edges></graph></gexf>"""
    data = load(write("g.gexf", text), label="team", directed=True)
    assert pairs(data) == {("a", "b"): 3, ("b", "c"): 1, ("c", "b"): 1}
    assert labels(data) == {"a": "7", "b": None, "c": "7"}
    assert "not used (drawing): 'viz.position.x'" in notes(data)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '*Vertices 3\n1 "Ann O\'Hara" .1 .2 .5\n2 bo\n3 cy\n*Edges\n1 2 2\n2 3',
            "Ann O'Hara-bo:2 bo-cy:1",
        ),
        ('% a remark\n*Vertices 3\n1 "Li"\n2 "Li"\n3 "Wu"\n*Arcs\n1 3\n*Edges\n2 3', "1-3 2-3"),
        ('*Vertices 2\n1 "a" ic Red 0.1 0.2\n2 "b" ic Red 0.3 0.4\n*Arcs\n1 2 1 c Blue', "a-b"),
        ("*Vertices 4\n*Edgeslist\n1 2 3\n2 3", "1-2 1-3 2-3"),
        ("*Vertices 3 1\n*Matrix\n1 0.5", "1-2:1 1-3:0.5"),
    ],
)
def test_pajek(write, text, expected):
    data = load(write("g.net", text))
    assert (links(data), data.adjacency_features) == (expected, True)


@pytest.mark.parametrize(
    ("key", "ends"), [("id", ["a", "b"]), ("name", [0, 1]), ("id", [{"id": "a"}, {"id": "b"}])]
)
def test_node_link_json(write, key, ends):
    people = [
        {key: name, "group": group, "x": 1, "y": 2, "vx": 0} for name, group in ("ax", "by", "cx")
    ]
    stored = {"nodes": people, "links": [{"source": ends[0], "target": ends[1], "value": 3}]}
    data = load(write("g.json", json.dumps(stored)), label="group")
    assert (links(data), labels(data)) == ("a-b:3", {"a": "x", "b": "y", "c": "x"})
    assert data.adjacency_features


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.json", '{"a": [1]}', "no node-link JSON"),
        ("g.json", '{"nodes": [{"id": "a"}], "edges": [{"source": "a", "target": "z"}]}', "'z'"),
        ("g.net", "*Vertices 2000000000", "Too many vertices"),
        ("g.net", "*Vertices 2\n*Edges\n1 3", "line 3: '3' is no vertex"),
        ("g.net", "*Vertices 2\n*Edges\n1 2 heavy", "line 3: an edge has"),
        ("g.gexf", '<!DOCTYPE a [<!ENTITY b "c">]><gexf/>', "entities"),
        (
            "g.gexf",
            f"<gexf><graph>{'<nodes>' * 5000}{'</nodes>' * 5000}</graph></gexf>",
            "too deeply",
        ),
        ("g.gml", "graph [ " + "a [ " * 5000, "too deeply"),
    ],
    ids=range(8),
)
def test_bad_file_is_refused(write, name, text, message):
    with pytest.raises(InputError, match=message):
        load(write(name, text))
