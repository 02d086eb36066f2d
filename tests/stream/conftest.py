import signal

import numpy as np
import pytest
from hdf5_files import write


@pytest.fixture(autouse=True)
def fail_on_hang():
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(600)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous)


@pytest.fixture
def numbers(tmp_path):
    """1,000 rows: "x" is the row's number, and "y" 64 copies of it, in gzip chunks of 50 rows."""
    x = np.arange(1000)
    path = write(tmp_path / "numbers.h5", x=x)
    return write(path, {"chunks": (50, 64), "compression": "gzip"}, y=np.tile(x[:, None], 64))
