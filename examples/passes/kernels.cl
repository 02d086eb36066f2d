kernel void clear(global double* out) { out[get_global_id(0)] = 0; }

kernel void scale(global double* values, double factor, int size) {
  int at = get_global_id(0);
  if (at < size) {
    values[at] *= factor;
  }
}
