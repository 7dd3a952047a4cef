"""Whether a factor can be trusted, and why, in a sentence."""

from disen_dgl.factors.explanation import Explanation

_RECURRING = 0.5


def verdict_on(explanation: Explanation, factor: int) -> tuple[bool, str]:
    """Return whether a factor can be trusted, and a sentence that says why."""
    if explanation.hint:
        return True, f"It was learned from your {explanation.hint}."
    if not explanation.model.settings.link_loss:
        return False, "Do not trust it: the model was trained on labels, not to explain links."
    if not explanation.agreement:
        return False, "It is unchecked: the model has one run, and another may find other factors."
    stability = explanation.agreement.by_channel[factor]
    scale = f"they agree on it at {stability:.2f}, where 0 is chance and 1 is full"
    if stability < _RECURRING:
        return False, f"Do not trust it: independent runs do not find it again ({scale})."
    return True, f"It can be trusted: independent runs find it again ({scale})."
