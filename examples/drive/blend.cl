// The barrier between the two statements is missing. Only Oclgrind notices.
kernel void blend(global int* data, local int* tile) {
  tile[get_local_id(0)] = data[get_global_id(0)];
  data[get_global_id(0)] = tile[0] + tile[get_local_id(0) / 2];
}
