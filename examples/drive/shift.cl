// The first work-item writes before the start of the buffer.
kernel void shift(global const float* in, global float* out) {
  int i = get_global_id(0);
  out[i - 1] = in[i];
}
