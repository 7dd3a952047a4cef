import json

import pytest
import torch
from literal import assert_near

from disen_dgl import InputError, factors, fit, load, load_model
from disen_dgl._dgl import has_cuda
from disen_dgl.training import devices, loop
from disen_dgl.training.settings.groups import Settings

NO_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")


@NO_GPU
@pytest.mark.parametrize("command", ["train", "predict", "embed", "explain"])
def test_cuda_without_a_gpu_is_refused_before_the_graph_is_read(disen, people, tmp_path, command):
    fit(people, epochs=1).model.save(tmp_path)
    done = disen(command, *[tmp_path] * (command != "train"), "absent.csv", "--device", "cuda")
    assert done.returncode == 1
    assert "Cannot use cuda" in done.stderr
    assert "Install" in done.stderr


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:one", "cpu:0"])
def test_unknown_device(name):
    with pytest.raises(InputError, match="Unknown device"):
        devices.choose_device(name)


@NO_GPU
def test_what_needs_a_cuda_dgl_names_the_install_line():
    with pytest.raises(InputError, match=r"gat needs a CUDA build of DGL.*dgl==2.4.0"):
        devices.backend_on(torch.device("cuda", 0), Settings(model="gat"))


def test_full_gpu_suggests_sampling(people, monkeypatch):
    def step(*_):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 9 GiB")

    monkeypatch.setattr(loop, "step", step)
    with pytest.raises(InputError, match=r"--fanout.*--batch-size"):
        fit(people)


def test_doctor_says_which_way_applies(disen):
    checks = {each["name"]: each for each in json.loads(disen("doctor", "--json").stdout)["checks"]}
    way = "none" if not torch.cuda.is_available() else "all models run" if has_cuda() else "without"
    assert way in checks["gpu"]["detail"]


@pytest.mark.gpu
@pytest.mark.parametrize("way", [{}, {"backend": "dgl"}, {"model": "gcn"}, {"model": "sage"}])
@pytest.mark.parametrize("fanout", ["full", (5, 5)])
@pytest.mark.parametrize("typed", [False, True])
def test_trains_on_a_gpu_and_opens_on_the_cpu(people, library, tmp_path, way, fanout, typed):
    if way and not has_cuda():
        pytest.skip("needs a CUDA build of DGL")
    data = load(library[0], nodes=library[1]) if typed else people
    result = fit(data, device="cuda", epochs=40, fanout=fanout, workers=1, **way)
    assert result.test > result.baseline + 0.2
    result.model.save(tmp_path)
    cpu, gpu = (load_model(tmp_path).embed(data, device=each) for each in ("cpu", "cuda"))
    assert_near(*(torch.tensor(each.filter(regex=r"^c\d").to_numpy()) for each in (gpu, cpu)), 1e-3)


@pytest.mark.gpu
def test_learns_and_explains_links_on_a_gpu():
    graph = factors.planted(2, nodes=200, communities=8, degree=20)
    model = fit(graph.data, labels=False, channels=2, restarts=1, device="cuda").model
    found = factors.explain(model, graph.data, device="cuda")
    assert factors.score(found.probabilities, graph.factors).accuracy > 0.85
