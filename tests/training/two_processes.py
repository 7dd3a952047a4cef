"""Run in two processes, by test_processes.py. Each process saves what it found."""

import os
from dataclasses import replace

import torch
import torch.distributed as dist

from disen_dgl import fit, load
from disen_dgl.distributed.process_group import ALONE, current_group
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
from disen_dgl.nodes.single_label import SingleLabel
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings.groups import Settings


def gradients(data, group):
    """For each step of an epoch; then the validation, and the nodes that this process took."""
    torch.manual_seed(0)
    settings = Settings(fanout=(-1, -1), batch_size=4 // group.size, dropout=0)
    task = SingleLabel(data).objective(LocalAccess(data, settings, CPU, group))
    network, found = build_network(settings, Sizes(data.num_features, 2)), []
    objective = group.objective(network, task.loss, all_weights_used=True)
    for batch in task.batches(0, 1):
        loss = objective(batch)
        loss.backward()
        found.append(
            torch.cat([loss.detach().view(1), *(p.grad.ravel() for p in network.parameters())])
        )
        network.zero_grad()
    with torch.no_grad():
        return torch.stack(found), torch.tensor(task.validate(network.eval()))


dist.init_process_group("gloo")
karate = load("karate")
five = replace(karate, train_nodes=karate.train_nodes[[0, 1, 2, -2, -1]])
results = {"together": gradients(five, current_group()), "alone": gradients(five, ALONE)}
for name, settings in {
    "labels": {"batch_size": 2, "model": "disengcn", "skip": True},
    "residual": {"batch_size": 2},
    "links": {"labels": False, "guide": 0, "restarts": 1},
}.items():
    model = fit(five, distributed=True, epochs=3, **settings).model
    results[name] = torch.cat([each.detach().ravel() for each in model.state_dict().values()])
torch.save(results, f"rank{os.environ['RANK']}.pt")
dist.destroy_process_group()
