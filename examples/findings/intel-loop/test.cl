kernel void test(global int* c_11, global int* d_11, int f_11) {
  int h = 0, i = get_global_id(0);
  for (int o = 0; o < f_11; ++o)
    c_11[i * f_11 + o] = h += -f_11;
  d_11[i] = h;
}
