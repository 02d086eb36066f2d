#define TILE 16

kernel void group_sum(global const float* in, global float* sums, local float* partial, int n) {
  int lane = get_local_id(0);
  int i = get_global_id(0);
  partial[lane] = i < n ? in[i] : 0.0f;
  for (int reach = get_local_size(0) / 2; reach > 0; reach >>= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) {
      partial[lane] += partial[lane + reach];
    }
  }
  if (lane == 0) {
    sums[get_group_id(0)] = partial[0];
  }
}

kernel void prefix_sum(global int* data, local int* shared) {
  uint lane = get_local_id(0);
  shared[lane] = data[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint gap = 1; gap < get_local_size(0); gap *= 2) {
    int earlier = lane >= gap ? shared[lane - gap] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[lane] += earlier;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  data[get_global_id(0)] = shared[lane];
}

kernel void transpose(global const float* in, global float* out, int width, int height) {
  local float tile[TILE][TILE + 1];
  int x = get_local_id(0);
  int y = get_local_id(1);
  int left = get_group_id(0) * TILE;
  int top = get_group_id(1) * TILE;
  tile[y][x] = in[(top + y) * width + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[(left + y) * height + top + x] = tile[x][y];
}

kernel void histogram(global const uchar* bytes, global uint* bins, int n) {
  local uint counts[256];
  int lane = get_local_id(0);
  counts[lane] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
    atomic_inc(&counts[bytes[i]]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&bins[lane], counts[lane]);
}

kernel void compact(global const float* in, global float* out, global int* origins,
                    global int* used, float threshold) {
  int i = get_global_id(0);
  if (fabs(in[i]) > threshold) {
    int slot = atomic_inc(used);
    out[slot] = in[i];
    origins[slot] = i;
  }
}

kernel void bitonic_step(global int* keys, int block, int partner_bit) {
  int i = get_global_id(0);
  int partner = i ^ partner_bit;
  if (partner <= i) return;
  int mine = keys[i];
  int theirs = keys[partner];
  bool rising = (i & block) == 0;
  keys[i] = rising ? min(mine, theirs) : max(mine, theirs);
  keys[partner] = rising ? max(mine, theirs) : min(mine, theirs);
}

kernel void relax_edges(global const int2* edges, global const int* lengths,
                        global int* distances, global int* changed) {
  int e = get_global_id(0);
  int2 edge = edges[e];
  if (distances[edge.x] != INT_MAX) {
    int through = distances[edge.x] + lengths[e];
    if (atomic_min(&distances[edge.y], through) > through) {
      *changed = 1;
    }
  }
}

kernel void lower_bound(global const int* sorted, global const int* wanted, global int* places,
                        int n) {
  int i = get_global_id(0);
  int low = 0;
  int high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < wanted[i]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  places[i] = low;
}

uint mix_bits(uint state) {
  state ^= state << 13;
  state ^= state >> 17;
  return state ^ (state << 5);
}

kernel void uniform_noise(global uint* states, global float* noise, float scale) {
  size_t i = get_global_id(0);
  uint state = mix_bits(states[i]);
  states[i] = state;
  noise[i] = scale * (float)(state & 0xffff) / 65536.0f;
}

kernel void collatz(global const uint* starts, global int* lengths) {
  int i = get_global_id(0);
  ulong value = starts[i];
  int steps = 0;
  do {
    value = value % 2 == 0 ? value / 2 : 3 * value + 1;
    steps++;
  } while (value > 1 && steps < 1000);
  lengths[i] = steps;
}
