"""How far a reason can be relied on, in degrees, for its card."""

from typing import NamedTuple

from disen_dgl.factors.descriptions import FactorDescription
from disen_dgl.factors.explanation import Explanation
from disen_dgl.factors.named.task import NONE_OF_THESE

# Rules of thumb, for a held-out accuracy or the agreement between runs.
_STRONG, _FAIR = 0.75, 0.5


class Verdict(NamedTuple):
    grade: str  # strong, fair, weak or unproven; or empty where there is nothing to judge
    grounds: str


def graded(explanation: Explanation, factor: FactorDescription) -> Verdict:
    if explanation.hint == "columns" and factor.name == NONE_OF_THESE:
        return Verdict("", factor.verdict)
    if not factor.trusted:
        return Verdict("unproven", factor.verdict)
    if factor.stability is not None:
        grounds = f"Independent runs agree on it at {factor.stability:.2f}, where 0 is chance."
        return Verdict(_grade(factor.stability), grounds)
    if explanation.hint not in ("columns", "examples"):  # a task of the user's own
        return Verdict("", factor.verdict)
    found = explanation.findings[factor.name]
    if explanation.hint == "examples":
        grounds = (
            f"{found['accuracy']:.0%} of its {found['held_out']:,} held-out examples were named "
            f"rightly, where chance gives {1 / len(explanation.findings):.0%}."
        )
        return Verdict(_grade(found["accuracy"]), grounds)
    grounds = (
        f"Linked nodes share it {found['rate'] / found['chance']:.1f} times as often as by chance."
    )
    if found["links"] >= len(explanation.probabilities):
        return Verdict("strong", f"{grounds} It is known at both ends of every link.")
    trained = explanation.model.namer.description.target.details.get("factors", {}).get(factor.name)
    if not trained:  # its training was stopped
        return Verdict("unproven", f"{grounds} How well its blanks are filled in is unchecked.")
    return Verdict(
        _grade(trained["accuracy"]),
        f"{grounds} Of held-out values, {trained['accuracy']:.0%} were filled in rightly.",
    )


def _grade(score: float) -> str:
    return "strong" if score >= _STRONG else "fair" if score >= _FAIR else "weak"
