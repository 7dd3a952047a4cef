"""What a model remembers of reading: its stored form, and how keywords override it."""

import json

from disen_dgl.data.choices import Choices
from disen_dgl.data.options import options_from

STORED = {
    "id": "name",
    "source": "who",
    "target": "whom",
    "ignore": ["salary"],
    "missing": ["-1"],
    "only_shown": ["age", None],
    "spellings": {"team": {"Sales": "sales"}},
    "task": "links",
    "link_shares": [0.8, 0.05, 0.15],
    "link_fold": 0,
}


def test_the_stored_form_lists_only_the_choices_that_were_made():
    choices = Choices.from_json(STORED)
    assert (choices.ignore, choices.link_fold, choices.link_folds) == (("salary",), 0, None)
    assert json.loads(json.dumps(choices.to_json())) == STORED
    assert Choices().to_json() == {}


def test_keywords_override_a_models_choices_but_add_to_what_it_ignores():
    given = {"id": "key", "ignore": "age", "source": "payer", "fold": 2}
    options = options_from(remembered=Choices.from_json(STORED), **given)
    changed = {"id": "key", "ignore": ["age", "salary"], "link_fold": 2}
    assert options.resolved.to_json() == STORED | changed
    assert options.wants_links
    assert not options.wants_labels
