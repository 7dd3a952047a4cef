"""The small network that weighs the measures for named reasons."""

import torch
from torch import Tensor, nn

from disen_dgl.nn.network import Sizes, Trainable, Traits
from disen_dgl.nn.registry import register_network
from disen_dgl.nn.settings import NetworkSettings

HEADS = 5


@register_network
class HintScorer(Trainable):
    """Scores each candidate answer from its measures, by weights that all candidates share.

    The first measure is a log-probability by itself, and the network learns a correction to it.
    Each *question*, such as a column to fill in, has its own weights. It has them once for each
    head: the heads learn from different folds of the hints, and answer together.

    Attributes:
        hints: None, but in a model of format 3: those of training, as rows of three numbers, for
            a graph that comes without any.
    """

    traits = Traits("hints", frozenset({"channel_width"}), family="answers")
    routed = True
    hints: Tensor
    scale: Tensor
    centre: Tensor

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        questions = sizes.outputs
        measures = sizes.others["measures"]
        width = settings.channel_width
        self.register_buffer(
            "hints", torch.zeros(sizes.others.get("hints", 0), 3, dtype=torch.int64)
        )
        self.register_buffer("centre", torch.zeros(questions, measures))
        self.register_buffer("scale", torch.ones(questions, measures))
        self.direct = nn.Parameter(torch.zeros(questions, measures, HEADS))
        self.hidden = nn.Parameter(torch.randn(questions, measures, HEADS * width) / measures**0.5)
        self.bias = nn.Parameter(torch.zeros(questions, HEADS * width))
        self.output = nn.Parameter(torch.zeros(questions, HEADS, width))

    def standardise(self, question: int, measures: Tensor) -> None:
        spread = measures.std((0, 1))
        self.centre[question] = measures.mean((0, 1))
        self.scale[question] = torch.where(spread > 1e-6, 1 / spread, 0)

    def logits(self, head: int, question: int, measures: Tensor) -> Tensor:
        """From (rows, candidates, measures) to one head's (rows, candidates)."""
        measures = measures.to(self.centre)
        width = self.output.shape[2]
        own = slice(head * width, (head + 1) * width)
        scaled = (measures - self.centre[question]) * self.scale[question]
        hidden = torch.tanh(scaled @ self.hidden[question, :, own] + self.bias[question, own])
        direct = scaled @ self.direct[question, :, head]
        return measures[:, :, 0] + direct + hidden @ self.output[question, head]

    def logits_by(self, heads: Tensor, question: int, measures: Tensor) -> Tensor:
        """Return each row's logits by its own head."""
        parts = [self.logits(head, question, measures[heads == head]) for head in range(HEADS)]
        return torch.cat(parts)[heads.argsort(stable=True).argsort().to(self.centre.device)]

    @torch.no_grad()
    def probabilities(self, question: int, measures: Tensor) -> Tensor:
        """Return the heads' mean, of shape (rows, candidates), on the CPU."""
        return torch.cat(
            [
                torch.stack([self.logits(head, question, each) for head in range(HEADS)])
                .softmax(2)
                .mean(0)
                .cpu()
                for each in measures.split(max(100_000 // measures.shape[1], 1))
            ]
        )


@register_network
class UnroutedHintScorer(HintScorer):
    """The same, for measures in which every link counts alike for every reason."""

    traits = Traits("hints-uniform", HintScorer.traits.settings, family="answers")
    routed = False
