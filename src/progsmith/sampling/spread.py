from progsmith.sampling.distributed import DistributedLoop

Spread = DistributedLoop
