"""Finds faults in compilers, and writes reports that can be filed.

`c` and `opencl` compose generated functions into tests that are defined, after `mutation` has made
them harder. `triage` runs a test on `testbeds` and has them vote, `reduction` makes a failure
small, and `findings` groups it and writes its `reports`. `scheduler` shares the workers out.

The names below load on first use, because workers import this file.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from progsmith.fuzz.campaign import list_testbeds, run_campaign

__all__ = ["list_testbeds", "run_campaign"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from progsmith.fuzz import campaign

    return getattr(campaign, name)
