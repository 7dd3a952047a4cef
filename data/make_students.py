"""Writes the sample of students into a folder: python data/make_students.py FOLDER

It is synthetic, and so are its names. Its 480 students are friends for three reasons: a shared
dorm, year or club. A few are friends for none. Four in ten of each column's cells are blank.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd

STUDENTS, BLANK, BY_CHANCE = 480, 0.4, 0.001
FIRST_NAMES = (
    "Ada Ben Chloe Dev Elena Farid Grace Hugo Ines Jonas Kemi Liam Mei Noor Omar Priya Quinn Rosa "
    "Sami Tara Umar Vera Wen Yara Zoe"
)
LAST_NAMES = (
    "Alder Birch Cedar Dahl Ember Fern Glen Heath Isle Juniper Kestrel Lark Moss North Oriel Pike "
    "Reed Sage Thorn Vale"
)
# Each column's values, and the chance that two students who share one are friends for that reason.
COLUMNS = {
    "dorm": ("Ash Beech Elm Hazel Holly Maple Oak Pine Rowan Willow", 0.2),
    "year": ("first second third fourth", 0.06),
    "club": (
        "chess choir climbing debate drama film football hiking jazz radio robots rowing",
        0.2,
    ),
}

random = np.random.RandomState(0)  # its stream never changes
names = [" ".join(each) for each in itertools.product(FIRST_NAMES.split(), LAST_NAMES.split())]
ids = np.array([f"s{number:03}" for number in range(1, STUDENTS + 1)])
students = pd.DataFrame({"id": ids, "name": random.permutation(names)[:STUDENTS]})
first, second = np.triu_indices(STUDENTS, 1)
linked = random.rand(len(first)) < BY_CHANCE
for column, (words, chance) in COLUMNS.items():
    values = random.choice(words.split(), STUDENTS)
    linked |= (values[first] == values[second]) & (random.rand(len(first)) < chance)
    students[column] = np.where(random.rand(STUDENTS) < BLANK, "", values)
friends = pd.DataFrame({"source": ids[first[linked]], "target": ids[second[linked]]})

for name, table in (("students.csv", students), ("friends.csv", friends)):
    table.to_csv(Path(sys.argv[1], name), index=False, lineterminator="\n", mode="x")
