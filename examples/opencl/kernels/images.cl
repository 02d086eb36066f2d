constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

kernel void to_grey(read_only image2d_t in, write_only image2d_t out) {
  int2 place = (int2)(get_global_id(0), get_global_id(1));
  float4 colour = read_imagef(in, nearest, place);
  float grey = 0.3f * colour.x + 0.6f * colour.y + 0.1f * colour.z;
  write_imagef(out, place, (float4)(grey, grey, grey, colour.w));
}

kernel void blur_rows(read_only image2d_t in, write_only image2d_t out, sampler_t sampler,
                      int radius) {
  int x = get_global_id(0);
  int y = get_global_id(1);
  float4 sum = (float4)(0.0f);
  for (int dx = -radius; dx <= radius; dx++) {
    sum += read_imagef(in, sampler, (int2)(x + dx, y));
  }
  write_imagef(out, (int2)(x, y), sum / (2 * radius + 1));
}

kernel void edge_strength(global const float* in, global float* out, int width, int height) {
  int x = get_global_id(0);
  int y = get_global_id(1);
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  int at = y * width + x;
  float across = in[at + 1] - in[at - 1];
  float down = in[at + width] - in[at - width];
  out[at] = sqrt(across * across + down * down);
}

kernel void convolve(global const float* signal, constant float* taps, global float* out,
                     int n, int length) {
  int i = get_global_id(0);
  float sum = 0.0f;
  for (int tap = 0; tap < length; tap++) {
    int j = i + tap - length / 2;
    if (j < 0 || j >= n) continue;
    sum += taps[tap] * signal[j];
  }
  out[i] = sum;
}

kernel void apply_gamma(global const uchar4* in, global uchar4* out, float gamma) {
  int i = get_global_id(0);
  float4 colour = convert_float4(in[i]) / 255.0f;
  colour.xyz = pow(colour.xyz, (float3)(gamma));
  out[i] = convert_uchar4_sat(colour * 255.0f);
}

kernel void blend(global float4* below, global const float4* above, float opacity, int width) {
  int at = get_global_id(1) * width + get_global_id(0);
  float4 top = above[at];
  float share = clamp(top.w * opacity, 0.0f, 1.0f);
  below[at] = mix(below[at], top, share);
}

kernel void halve(global const float* in, global float* out, int width) {
  int x = get_global_id(0);
  int y = get_global_id(1);
  global const float* corner = in + 4 * y * width + 2 * x;
  float upper = corner[0] + corner[1];
  float lower = corner[2 * width] + corner[2 * width + 1];
  out[y * width + x] = 0.25f * (upper + lower);
}

float middle_of(float a, float b, float c) {
  return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

kernel void despeckle(global const float* in, global float* out, int n) {
  int i = get_global_id(0);
  if (i < n) {
    out[i] = middle_of(in[max(i - 1, 0)], in[i], in[min(i + 1, n - 1)]);
  }
}

kernel void mandelbrot(global int* escapes, float2 corner, float pitch, int width, int limit) {
  int x = get_global_id(0);
  int y = get_global_id(1);
  float2 c = corner + pitch * (float2)(x, y);
  float2 z = c;
  int step = 0;
  for (; step < limit; step++) {
    if (dot(z, z) > 4.0f) break;
    z = (float2)(z.x * z.x - z.y * z.y, 2.0f * z.x * z.y) + c;
  }
  escapes[y * width + x] = step;
}

kernel void pack_mask(global const float* in, global uint* words, float threshold) {
  int word = get_global_id(0);
  uint bits = 0;
  for (int bit = 0; bit < 32; bit++) {
    if (in[word * 32 + bit] > threshold) {
      bits |= 1u << bit;
    }
  }
  words[word] = bits;
}
