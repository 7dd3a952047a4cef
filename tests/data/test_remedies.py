"""Each flag that a message suggests is copied from it to the command, which must then work."""

import json
import re
import shlex

import pytest

EDGES = "source,target\na,b\nb,c\nc,d\nd,e\n"
FLAG = re.compile(r"--(?:no-)?(?:header|bipartite|skip-blank-ends)|--[\w-]+ (?:'[^']*'|[\w=-]+)")


@pytest.mark.parametrize(
    ("edges", "nodes", "flags", "expected"),
    [
        ("0 1 2\n1 0 3\n2 3 0\n", None, [0], {"nodes": 3, "edges": 3}),
        ("0 1 2\n1 0 3\n2 3 0\n", None, [1], {"nodes": 4, "edges": 2}),
        ("a eats x\nb eats y\nc eats z\n", None, [0], {"nodes": 6}),
        ("1 2\n2 3\n3 4 5\n", None, [0], {"edges": 4}),
        ("no,first one,other\n0,x,y\n1,y,z\n", None, [0, 1], {"nodes": 3}),
        ("no,first one,other\n0,x,y\n1,y,z\n", None, [2, 3], {"nodes": 4}),
        ("ant,bee\ncat,dog\n", None, [1], {"edges": 2}),
        ("depot_id,van_id\n1,1\n1,2\n", None, [0], {"nodes": 3}),
        ("user_id,item_id\n1,1\n1,2\n", None, [0], {"nodes": 2}),
        ("source,target,edge weight\na,b,0\n", None, [0], {"weighted": False}),
        ("source,target,weight\na,b,1e308\na,b,1e308\n", None, [0], {"edges": 1}),
        ("source,target\na,b\n,c\n", None, [0], {"nodes": 3, "edges": 1}),
        ("source,target\na,b\nb,NULL\n", None, [0], {"nodes": 2}),
        ("source,target\na,b\nb,NULL\n", None, [1], {"nodes": 3}),
        (EDGES, "id,label\na,sales\nb,Sales\nc,sales\n", [0], {"classes": 2}),
        ("source,target\nä,b\n".encode("cp1252"), None, [0], {"nodes": 2}),
        (EDGES.encode("utf-16"), None, [0], {"nodes": 5}),
        (EDGES, "id,full name\n1,a\n2,b\n3,c\n", [0], {"nodes": 5}),
        (EDGES, "id,x\na,1\n", [-1], {"nodes": 5}),
        (EDGES, "id,my x\na,1\nb,2\nc,1\nd,2\ne,lots\n", [0], {"features": 3}),
        (EDGES, "id,my x\na,1\nb,2\nc,3\nd,4\ne,lots\n", [1], {"features": 0}),
        (EDGES, "id,split\na,train\nb,tset\nc,\n", [0], {"features": 0}),
        (EDGES, "id,train_mask\na,1\nb,2\nc,0\n", [0], {"features": 0}),
        (EDGES, "id,label\na,-1\nb,0\nc,1\nd,1\ne,0\n", [0], {"classes": 2, "unlabelled": 1}),
        (EDGES, "id,label\na,unknown\nb,x\nc,x\n", [0], {"classes": 1}),
    ],
)
def test_remedy_works(disen, write, edges, nodes, flags, expected):
    command = ["info", write("e.csv", edges), "--json"]
    command += ["--nodes", write("n.csv", nodes)] if nodes else []
    suggested = FLAG.findall(disen(*command).stderr)
    done = disen(*command, *shlex.split(" ".join(suggested[number] for number in flags)))
    assert done.returncode == 0, done.stderr
    assert expected.items() <= json.loads(done.stdout).items()
