"""Whether reasons that the user named can be trusted, from what training measured of them."""

from typing import Any

from disen_dgl.hints.column_reasons import Sharing
from disen_dgl.training.tasks.hinted import NONE_OF_THESE

Findings = dict[str, dict[str, Any]]  # by name

_LEAST_SHARE = 0.01  # of the links, that a column must surely explain


def verdict_on_name(hint: str, findings: Findings, name: str) -> tuple[bool, str]:
    """Return whether a reason can be trusted, and a sentence that says why."""
    if name == NONE_OF_THESE:
        return True, "The ends of these links probably share no value that would explain them."
    if name not in findings:
        return False, "It is unchecked: no example of it was held out in training."
    return (_on_column if hint == "columns" else _on_examples)(findings, name)


def warnings_on_names(hint: str, findings: Findings) -> tuple[str, ...]:
    if any(verdict_on_name(hint, findings, name)[0] for name in findings):
        return ()
    if hint == "columns":
        return ("No column clearly explains any links. Fill in more values, or try other columns.",)
    return ("Held-out examples are named no better than by chance. Name more links.",)


def _on_column(findings: Findings, name: str) -> tuple[bool, str]:
    sharing = Sharing(*(findings[name][key] for key in Sharing._fields))
    if not sharing.links:
        return False, "It is unchecked: no link has a known value at both ends."
    counts = (
        f"{sharing.rate:.0%} of the {sharing.links:,} links with both ends known share it, "
        f"where chance gives {sharing.chance:.0%}"
    )
    if sharing.least_rate - sharing.chance < _LEAST_SHARE:
        return False, f"It explains no more than chance might: {counts}."
    return True, f"It explains {sharing.beyond_chance:.0%} of the links beyond chance: {counts}."


def _on_examples(findings: Findings, name: str) -> tuple[bool, str]:
    chance, own = 1 / len(findings), findings[name]
    # One name's examples are all found if every link is given it, so the others count too.
    mean = chance * sum(each["accuracy"] for each in findings.values())
    variance = chance**3 * (1 - chance) * sum(1 / each["held_out"] for each in findings.values())
    counts = (
        f"{own['accuracy']:.0%} of its {own['held_out']:,} held-out examples were named rightly, "
        f"where chance gives {chance:.0%}"
    )
    if mean - chance < 2 * variance**0.5:
        return False, f"Do not trust it: the names as a whole do no better than chance ({counts})."
    trusted = own["accuracy"] > max(chance, 1 / 3)
    return trusted, f"{'It is learned' if trusted else 'It is often missed'}: {counts}."
