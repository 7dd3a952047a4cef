"""Columns of text: which are read, in which scripts, and by a sentence encoder."""

import importlib.util
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from disen_dgl import InputError, load
from disen_dgl.models.reading import read_for_model

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def loaded(name, cells, **options):
    nodes = pd.DataFrame({"id": [f"n{each}" for each in range(len(cells))], name: cells})
    return load(None, nodes=nodes.assign(size=np.arange(len(cells)) % 3), **options)


def text_columns(data):
    return [each for each in data.schema.encoding.columns if each.kind == "words"]


def test_values_are_those_of_the_formula():
    cells = ["The cat, the CAT and a dog.", "a dog saw the cat", "zebras saw nothing at all", ""]
    data = loaded("about", cells)
    (column,) = text_columns(data)
    assert column.categories == ("a", "a dog", "cat", "dog", "saw", "the", "the cat")
    counts = Counter({"a": 1, "a dog": 1, "cat": 2, "dog": 1, "the": 2, "the cat": 2})
    rarity = 1 + np.log(5 / 3)
    expected = np.array(
        [
            (1 + np.log(counts[term])) * rarity / (1 + (" " in term)) if counts[term] else 0
            for term in column.categories
        ]
    )
    rows = data.features.to_dense()[:, : column.width]
    assert rows[0].tolist() == pytest.approx(expected / np.linalg.norm(expected), abs=1e-3)
    assert not rows[3].any()


@pytest.mark.parametrize(
    ("cells", "term"),
    [
        (["今天北京的天气非常好啊", "我们明天去北京看看朋友"], "北 京"),
        (["यह किताब बहुत अच्छी है", "वह किताब मेज़ पर है"], "किताब"),
        (["Эта КНИГА очень хорошая", "книга лежит на столе"], "книга"),
        (["ฉันชอบกินข้าวผัดมากที่สุดเลย", "วันนี้เราไปกินข้าวด้วยกันไหม"], "กิ น"),
        (["Die Straße ist heute leer", "eine STRASSE führt zum Meer"], "strasse"),
    ],
)
def test_other_scripts_have_words_too(cells, term):
    assert term in text_columns(loaded("x", cells))[0].categories


def test_names_stay_out_until_they_are_asked_for():
    people = [f"{first} {last}" for first in ("Ann", "Bo", "Cy") for last in ("Fir", "Elm", "Oak")]
    long = [f"The Hall of {each}" for each in people]
    assert not text_columns(loaded("customer", people))
    assert not text_columns(loaded("page_name", long))
    assert "--text" in " ".join(loaded("customer", people).notes)
    assert text_columns(loaded("title", people))
    assert text_columns(loaded("place", long))
    assert "oak" in text_columns(loaded("customer", people, text="customer"))[0].categories
    with pytest.raises(InputError, match="no column 'client' for --text"):
        loaded("customer", people, text="client")


def test_the_ids_can_be_text_also_for_a_model():
    edges = pd.DataFrame({"source": ["lib-a", "lib-b"], "target": ["a-doc", "b-doc"]})
    schema = load(edges, text="id").schema
    assert schema.feature_names() == [f"id has {each!r}" for each in ("a", "b", "doc", "lib")]
    other = pd.DataFrame({"source": ["c-doc"], "target": ["lib-c"]})
    for graph in (other, load(other)):
        rows = read_for_model(schema, graph).features.to_dense()
        assert rows.tolist() == [[0, 0, 1, 0], [0, 0, 0, 1]]


def test_much_text_stays_sparse_and_keeps_no_word_of_one_cell():
    random = np.random.default_rng(0)
    cells = [" ".join(f"w{each}" for each in random.integers(3000, size=9)) for _ in range(2000)]
    data = loaded("notes", [*cells, "a secret that one node has"])
    assert data.features.is_sparse
    assert "secret" not in text_columns(data)[0].categories


def test_a_typed_graph_has_text_for_each_type(library):
    edges, nodes = library
    titles = np.where(
        nodes.type == "paper", "On the " + nodes.label + " of " + nodes.id.map(str), ""
    )
    data = load(edges, nodes=nodes.assign(title=titles))
    assert "paper: title has 'law'" in data.schema.feature_names()


SCRIPT = """
import json, shutil, sys
import pandas as pd
from sentence_transformers import SentenceTransformer
from disen_dgl import InputError, fit, load, load_model

def table(animals, foods):
    cells = [f"This is all about the {each} today" for each in animals + foods]
    kinds = ["animal"] * len(animals) + ["food"] * len(foods)
    return pd.DataFrame({"id": animals + foods, "about": cells, "kind": kinds})

animals = "dog cat horse lion tiger wolf bear fox eagle rabbit monkey deer".split()
foods = "bread soup pizza pasta cake salad rice cheese butter pie stew toast".split()
new = table(["leopard", "puppy"], ["sandwich", "noodles"]).drop(columns="kind")
data = load(None, nodes=table(animals, foods), label="kind", text_model=sys.argv[1])
fit(data, epochs=30).model.save("model")
model, encoder = load_model("model"), SentenceTransformer(sys.argv[1])
encoder.save("copy")
found = {"width": data.num_features, "labels": dict(model.predict(None, nodes=new).label)}
found["by_copy"] = dict(model.predict(None, nodes=new, text_model="copy").label)
next(encoder.parameters()).data.neg_()
encoder.save("other")
try:
    model.predict(None, nodes=new, text_model="other")
except InputError as error:
    found["error"] = str(error)
print(json.dumps(found))
"""


@pytest.mark.skipif(not importlib.util.find_spec("sentence_transformers"), reason="needs the extra")
def test_a_sentence_encoder_knows_words_that_training_lacked(python, data_dir):
    run = python("-c", SCRIPT, ENCODER)
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)
    expected = {"leopard": "animal", "puppy": "animal", "sandwich": "food", "noodles": "food"}
    assert (found["width"], found["labels"], found["by_copy"]) == (384, expected, expected)
    assert "not the one that the model was trained with" in found["error"]


def test_a_text_model_without_text_is_refused():
    with pytest.raises(InputError, match="no column of prose"):
        loaded("age", [31, 45, 27], text_model=ENCODER)
