"""Killable processes for compilers and whatever else may hang or crash, here or on Ray."""

from progsmith.workers.cluster import Allocation, ClusterError, join_cluster
from progsmith.workers.losses import MachineError, WorkerLost, surviving_kills
from progsmith.workers.pool import Pool, results_of
from progsmith.workers.ray_pool import RayPool, open_pool
from progsmith.workers.ray_task import for_this_node, require_shared, this_node, worker_state

__all__ = [
    "Allocation",
    "ClusterError",
    "MachineError",
    "Pool",
    "RayPool",
    "WorkerLost",
    "for_this_node",
    "join_cluster",
    "open_pool",
    "require_shared",
    "results_of",
    "surviving_kills",
    "this_node",
    "worker_state",
]
