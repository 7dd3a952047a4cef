"""Whether reasons that the user named can be trusted, from what was measured of them."""

from typing import Any

from disen_dgl.factors.named.column_reasons import Sharing

Findings = dict[str, dict[str, Any]]  # by name

# Two hints that happen to agree are each answered by the other, which can double a variance.
PAIRED = 2
UNEXPLAINED, NONE_OF_THESE = "unexplained", "none of these"


def verdict_on_name(hint: str, findings: Findings, name: str) -> tuple[bool, str]:
    """Return whether a reason can be trusted, and a sentence that says why."""
    if name == NONE_OF_THESE:
        return True, "The ends of these links probably share no value that would explain them."
    if name not in findings:
        return False, "It is unchecked: this graph has too few examples to hold any out."
    return (_on_column if hint == "columns" else _on_examples)(findings, name)


def warnings_on_names(hint: str, findings: Findings) -> tuple[str, ...]:
    if any(verdict_on_name(hint, findings, name)[0] for name in findings):
        return ()
    if hint == "columns":
        return ("No column clearly explains any links. Fill in more values, or try other columns.",)
    return ("Held-out examples are named no better than by chance. Name more links.",)


def names_beat_chance(findings: Findings) -> bool:
    """One name's examples are all found if every link is given it, so all names count together."""
    chance = 1 / len(findings)
    mean = chance * sum(each["accuracy"] for each in findings.values())
    variance = chance**3 * (1 - chance) * sum(1 / each["independent"] for each in findings.values())
    return bool(mean - chance > 2 * (PAIRED * variance) ** 0.5)


def _on_column(findings: Findings, name: str) -> tuple[bool, str]:
    sharing = Sharing(*(findings[name][key] for key in Sharing._fields))
    if not sharing.links:
        return False, "It is unchecked: no link has a known value at both ends."
    counts = (
        f"{sharing.rate:.0%} of the {sharing.links:,} links with both ends known share it, "
        f"where chance gives {sharing.chance:.0%}"
    )
    if not sharing.is_clear:
        return False, f"It explains no more than chance might: {counts}."
    return True, f"It explains {sharing.beyond_chance:.0%} of the links beyond chance: {counts}."


def _on_examples(findings: Findings, name: str) -> tuple[bool, str]:
    chance, own = 1 / len(findings), findings[name]
    counts = (
        f"{own['accuracy']:.0%} of its {own['held_out']:,} held-out examples were named rightly, "
        f"where chance gives {chance:.0%}"
    )
    if not names_beat_chance(findings):
        return False, f"Do not trust it: the names as a whole do no better than chance ({counts})."
    trusted = own["accuracy"] > max(chance, 1 / 3)
    return trusted, f"{'It is learned' if trusted else 'It is often missed'}: {counts}."
