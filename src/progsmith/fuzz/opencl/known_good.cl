kernel void test(global ulong* a) {
  a[get_global_id(0)] = sizeof(size_t) - get_global_id(0);
}
