"""Writes the demo's tables into a folder: python data/make_shops.py FOLDER

They are synthetic. A sixth of the 1,200 shops are fraudulent, and three in ten are not yet
reviewed. Fraud shows a little in a shop's age and in its advert, and more in its dealings: such
shops share devices with each other, and pay large refunds.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

SHOPS, FRAUD, UNREVIEWED = 1200, 1 / 6, 0.3
GOODS = "bicycles books cameras ceramics coffee furniture jackets lamps phones plants tools watches"
PLAIN = "new used classic small large popular selected assorted modern seasonal everyday colourful"
HONEST = "handmade repaired local tested warranty workshop receipt pickup"
PUSHY = "urgent prepay cheapest guaranteed exclusive voucher limited today"

random = np.random.RandomState(0)  # its stream never changes
is_fraud = random.rand(SHOPS) < FRAUD
ids = np.array([f"shop{number:04}" for number in range(1, SHOPS + 1)])


def advert(fraud: bool) -> str:
    pushy = random.rand(2) < (0.6 if fraud else 0.15)
    telling = [random.choice((PUSHY if each else HONEST).split()) for each in pushy]
    first, second = random.choice(PLAIN.split(), 2, replace=False)
    return f"{first} and {second} {random.choice(GOODS.split())}, {', '.join(telling)}"


def dealings(kind: str, sources: np.ndarray, targets: np.ndarray, usual: float) -> pd.DataFrame:
    amounts = (usual * random.lognormal(0, 0.6, len(sources))).round() if usual else None
    table = {"source": ids[sources], "target": ids[targets], "kind": kind, "amount": amounts}
    return pd.DataFrame(table)[sources != targets]


def some(group: np.ndarray, count: int) -> np.ndarray:
    return random.choice(np.flatnonzero(group), count)


shops = pd.DataFrame(
    {
        "id": ids,
        "advert": [advert(each) for each in is_fraud],
        "months_open": np.ceil(random.lognormal(np.where(is_fraud, 2.4, 3.0), 0.8)).astype(int),
        "region": random.choice(["north", "south", "east", "west"], SHOPS),
        "status": np.where(
            random.rand(SHOPS) < UNREVIEWED, "", np.where(is_fraud, "fraud", "fine")
        ),
    }
)
anyone = np.ones(SHOPS, bool)
links = pd.concat(
    [
        dealings("sale", some(anyone, 3000), some(anyone, 3000), 80),
        dealings("refund", some(anyone, 500), some(anyone, 500), 40),
        dealings("refund", some(is_fraud, 120), some(anyone, 120), 200),
        dealings("same device", some(is_fraud, 200), some(is_fraud, 200), 0),
        dealings("same device", some(~is_fraud, 700), some(~is_fraud, 700), 0),
        dealings("same device", some(anyone, 60), some(anyone, 60), 0),
    ]
)
links = links.astype({"amount": "Int64"}).sort_values(["source", "target"], kind="stable")

for name, table in (("shops.csv", shops), ("dealings.csv", links)):
    table.to_csv(Path(sys.argv[1], name), index=False, lineterminator="\n", mode="x")
