"""Waits for what other processes do."""

import time

import psutil


def wait_for(condition):
    """Return the condition's value as soon as it is true."""
    deadline = time.monotonic() + 600  # A process may have to compile the sampler first.
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
