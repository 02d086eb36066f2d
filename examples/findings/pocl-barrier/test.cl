kernel void test(global int* a_0) {
  if (get_global_id(0)) {
    for (int a = 0; a;)
      barrier(0);
    a_0[get_global_id(0)] = 0;
  }
}
