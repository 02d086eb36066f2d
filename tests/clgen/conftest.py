import pytest
from clgen_configs import Clgen


@pytest.fixture
def clgen(tmp_path, capsys):
    return Clgen(tmp_path, capsys)
