import pytest

from disen_dgl.routing.frontend import BACKENDS


@pytest.fixture(params=BACKENDS, scope="session")
def backend(request):
    return request.param
