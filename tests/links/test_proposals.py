"""``disen links``: what it lists, and that its evidence is true."""

import io
import re

import missing_links
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import InputError, factors, fit, load, load_model
from disen_dgl.cli.saved_model import model_for

INFERRED = r" \(inferred, \d+% sure\)"
GRAPH = nx.relabel_nodes(nx.planted_partition_graph(6, 15, 0.4, 0.01, seed=0), "n{}".format)
EDGES = nx.to_pandas_edgelist(GRAPH)
NODES = pd.DataFrame({"id": list(GRAPH), "town": [f"t{each // 15}" for each in range(90)]})


@pytest.fixture(scope="module")
def data():
    return load(EDGES, nodes=NODES, task="links")


@pytest.fixture(scope="module")
def model(data):
    return fit(data, epochs=40).model


@pytest.fixture(scope="module")
def files(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    model.save(folder / "model")
    EDGES.to_csv(folder / "edges.csv", index=False)
    NODES.to_csv(folder / "nodes.csv", index=False)
    return folder / "model", folder / "edges.csv", "--nodes", folder / "nodes.csv"


@pytest.fixture(scope="module")
def every_pair(model, data):
    return model.links(data, pairs=list(nx.non_edges(GRAPH)))


def test_the_top_is_that_of_all_unlinked_pairs(model, data, every_pair):
    found, best = model.links(data, top=25), every_pair.nlargest(25, "score")
    np.testing.assert_allclose(found.score, best.score, rtol=1e-4)
    assert {*map(frozenset, found.values[:, :2])} == {*map(frozenset, best.values[:, :2])}


def test_no_link_and_no_node_with_itself_is_proposed(model, data):
    found = model.links(data, each=True, top=1000)
    assert len(found) == 2 * len(list(nx.non_edges(GRAPH)))
    assert not any(u == v or GRAPH.has_edge(u, v) for u, v in found.values[:, :2])


def test_each_node_gets_its_own_top_in_the_order_asked(model, data, every_pair):
    found = model.links(data, only=["n50", "n7", "n50"], top=3)
    assert list(found.source) == ["n50"] * 3 + ["n7"] * 3
    own = every_pair.query("source == 'n7' or target == 'n7'").score.nlargest(3)
    np.testing.assert_allclose(found.score[3:], own, rtol=1e-4)
    assert model.links(data, only=[]).empty


def test_evidence_is_true(every_pair):
    kinds = set()
    for source, target, _, reason, evidence in every_pair.values:
        common, names = {*nx.common_neighbors(GRAPH, source, target)}, re.findall(r"n\d+", evidence)
        if common:
            assert re.match(
                rf"{len(common)} neighbours? in common((, \d+)? through {reason}{INFERRED})?: ",
                evidence,
            )
            assert names
            assert set(names) <= common
        elif "three links" in evidence:
            paths = list(nx.all_simple_paths(GRAPH, source, target, 3))
            assert evidence.startswith(f"{len(paths)} path")
            assert [source, *names, target] in paths
        elif "alike" not in evidence:
            assert f"{target} has {GRAPH.degree[target]} neighbour" in evidence
        kinds.add(evidence.split()[1].removesuffix("s"))
    assert kinds == {"neighbour", "path"}


def test_a_new_node_without_links_gets_nodes_like_it(model):
    nodes = pd.concat([NODES, pd.DataFrame({"id": ["new"], "town": ["t2"]})])
    found = model.links(EDGES, nodes=nodes, only="new", top=5)
    assert set(found.target) <= set(NODES.id[NODES.town == "t2"])
    assert found.evidence.str.fullmatch("no neighbour in common; alike in town.+t2").all()


def test_a_given_link_is_hidden_while_it_is_scored(model, data):
    link = tuple(EDGES.iloc[0])
    found = model.links(data, pairs=[("n1", "n1"), link])
    without = model.links(EDGES.iloc[1:], nodes=NODES, pairs=[link])
    assert found.score.tolist() == pytest.approx([0, without.score[0]], rel=1e-4)
    facts = [each.evidence.str.replace(r"\d+% sure", "", regex=True) for each in (found, without)]
    assert facts[0].tolist() == ["the same node", "already linked; " + facts[1][0]]


def test_a_row_does_not_depend_on_the_others_and_its_evidence_is_true(model, data):
    own = [("n1", other) for other in GRAPH["n1"]] + list(EDGES.values[-12:])
    together = model.links(data, pairs=own)
    alone = pd.concat([model.links(data, pairs=[pair]) for pair in own[:3]], ignore_index=True)
    pd.testing.assert_frame_equal(together[:3], alone, rtol=1e-4)
    kinds = set()
    for (source, target), evidence in zip(own, together.evidence, strict=True):
        common = len([*nx.common_neighbors(GRAPH, source, target)])
        longer = sum(len(path) == 4 for path in nx.all_simple_paths(GRAPH, source, target, 3))
        kinds.add(kind := f"{common} neighbour" if common else f"{longer} path")
        assert evidence.startswith(f"already linked; {kind if common or longer else 'no'}")
    assert any("path" in kind for kind in kinds)


@pytest.mark.parametrize("header", ["", "source,target\n", "a,b\n"])
def test_the_command_scores_a_file(disen, files, write, model, data, header):
    done = disen("links", *files, "--pairs", write("pairs.csv", f"{header}n80,n3\nn2,n40\n"))
    found = pd.read_csv(io.StringIO(done.stdout))
    assert list(found) == ["source", "target", "score", "reason", "evidence"]
    expected = model.links(data, pairs=[("n80", "n3"), ("n2", "n40")]).score
    np.testing.assert_allclose(found.score, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        ("source,target\nn1,n2\nn3,zed\n", (), "pairs.csv, line 3: edges.csv has no node 'zed'"),
        ("n1\nn2\n", (), "the ids of its two nodes"),
        ("n1,n2\n", ("--top", 3), "Leave out --top"),
    ],
)
def test_a_bad_file_of_pairs_is_named(disen, files, write, content, more, message):
    done = disen("links", *files, "--pairs", write("pairs.csv", content), *more)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_explain_gives_the_probabilities_that_the_scorer_routes_by(model, data):
    found = factors.explain(model, data)
    channels = model.embed(data).to_numpy().reshape(90, 4, -1)
    units = channels / np.linalg.norm(channels, axis=2, keepdims=True)
    odds = np.exp(units[found.edges].prod(0).sum(2) / model.settings.tau)
    np.testing.assert_allclose(found.probabilities, odds / odds.sum(1, keepdims=True), atol=1e-5)


def test_each_kind_of_model_points_to_its_own_command(model, people, tmp_path):
    model.save(tmp_path / "links")
    fit(people, model="mlp", epochs=1).model.save(tmp_path / "nodes")
    with pytest.raises(InputError, match="works with disen links"):
        model_for("predict", tmp_path / "links")
    with pytest.raises(InputError, match="train with --task links"):
        model_for("links", tmp_path / "nodes")


def test_a_saved_model_gives_reasons_in_the_users_words(tmp_path):
    known = NODES.assign(town=NODES.town.mask(NODES.index % 3 == 0))
    fit(load(EDGES, nodes=known, factors="town", task="links"), epochs=5).model.save(tmp_path)
    opened = load_model(tmp_path)
    near = opened.links(EDGES, nodes=known, top=20)
    assert set(near.reason) == {"town"}
    assert near.evidence.str.contains(f"through town(?:{INFERRED})?: n").all()
    towns = known.set_index("id").town
    for source, target, *_, evidence in opened.links(EDGES, nodes=known, top=100).values:
        if "through town" in evidence and "inferred" not in evidence:
            named = [source, target, *re.findall(r"n\d+", evidence)]
            assert set(towns[named]) == {towns[source]} - {np.nan}
    assert list(opened.links(EDGES, nodes=known, pairs=[("n1", "n89")]).reason) == ["none of these"]
    assert factors.explain(opened, EDGES, nodes=known).names == ("town", "none of these")


def test_proposals_find_what_the_baseline_does_and_about_what_they_promise():
    found, promised, baseline = missing_links.finds(missing_links.PROPOSALS["Friends"], 0)[3:]
    assert found >= baseline
    assert 1 / 1.5 < promised / found < 1.5
