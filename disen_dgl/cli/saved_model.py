"""Opens a model for a command, which not every kind of model can serve."""

from pathlib import Path
from typing import Any

from disen_dgl.errors import InputError

_COMMANDS = ("predict", "links", "evaluate", "embed")  # each calls the method of its name


def model_for(command: str, path: Path) -> Any:
    from disen_dgl import load_model

    model = load_model(path)
    if not hasattr(model, command):
        others = [name for name in _COMMANDS if hasattr(model, name)]
        remedy = " To find links, train with --task links." if command == "links" else ""
        raise InputError(
            f"This model {model.purpose}, so disen {command} cannot use it. It works with "
            f"disen {', '.join([*others, 'explain'])} and why.{remedy}"
        )
    return model
