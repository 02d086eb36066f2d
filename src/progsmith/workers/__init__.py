"""Killable processes for compilers and whatever else may hang or crash, here or on Ray."""

from progsmith.workers.actors import Actor, ActorLost, await_any, publish
from progsmith.workers.cluster import ClusterError, Share, join_cluster
from progsmith.workers.crew import Crew
from progsmith.workers.host import for_this_node
from progsmith.workers.isolation import Isolate, isolate, isolating_on_cluster
from progsmith.workers.losses import MachineError, WorkerLost, surviving_kills
from progsmith.workers.pool import Pool
from progsmith.workers.ray_pool import open_pool
from progsmith.workers.relay import sealed

__all__ = [
    "Actor",
    "ActorLost",
    "ClusterError",
    "Crew",
    "Isolate",
    "MachineError",
    "Pool",
    "Share",
    "WorkerLost",
    "await_any",
    "for_this_node",
    "isolate",
    "isolating_on_cluster",
    "join_cluster",
    "open_pool",
    "publish",
    "sealed",
    "surviving_kills",
]
