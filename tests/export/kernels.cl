// Kernels that use what a translation has to rewrite. Each result depends on each construct.

#define SWAPPED(v) ((v).yxwz)

typedef struct { float3 place; int count; uchar tags[3]; } Body;
enum Mode { ADD, SCALE };

constant float4 weights[2] = {(float4)(1, 2, 3, 4), (float4)(0.5f)};
constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;

float4 blend(float4 new, float4 this, enum Mode mode) {
  return mode == ADD ? new + this : new * 2 - this / 3;
}

kernel void vectors(global const float4* in, global float4* out, global Body* bodies, float k) {
  size_t i = get_global_id(0);
  float4 v = blend(in[i], SWAPPED(in[i]), i & 1) * weights[i & 1];
  float8 wide = (float8)(v.zw, k, -v, M_PI_F);
  v.xz = wide.hi.odd;
  v.yw *= wide.s72;
  v.lo.y += dot(wide.even, wide.lo);
  int4 above = in[i] > 0.5f;
  v = above ? v : -v;
  v += select(convert_float4(above), (float4)(3), !above);
  v -= clamp(in[i], 0.3f, 0.8f) + mix(in[i], v, 0.25f) + smoothstep(0.4f, 0.9f, in[i]);
  float4 cosine, sine = sincos(in[i], &cosine);
  float parts[3] = {i & 3, k, any(above)};
  float3 normal = normalize(cross(bodies[i].place, vload3(0, parts) + 1));
  vstore3(normal * distance(sine, cosine), 0, parts);
  bodies[i].place = normal;
  bodies[i].count += bodies[i].tags[2] + all(above) + sizeof(float3);
  out[i] = v + (float4)(parts[0], parts[1], parts[2], rsqrt(k) + native_exp(k) + pown(k, 3));
}

kernel void integers(global const uint* in, global int4* out, global long* wide, global int* total) {
  uint i = get_global_id(0), a = in[i] * 2654435761u;
  int b = a >> (in[i] + 32), c = (char)a;
  uchar4 bytes = as_uchar4(a);
  bytes = add_sat(bytes, (uchar4)(100)) ^ (bytes << (uchar4)(9)) ^ rotate(bytes, bytes.wzyx);
  char2 halves = convert_char2_sat((int2)(b, c * 2));
  out[i] = (int4)(as_int(bytes), clz(in[i]) + popcount(a), mul_hi(b, c), abs(c) + hadd(b, c));
  out[i].xy += convert_int2(sub_sat(halves, halves.yx));
  out[i].z ^= convert_uchar_sat_rte(c * 1.7f) + mad24(c, c, 3) + min(a, i) % 7;
  wide[i] = upsample(c, a) + (get_global_id(0) - 1 < 4) + bitselect(1L << 40, -1L, (long)c);
  atomic_add(total, c), atomic_inc(total + 1), atomic_max(total + 2, b), atomic_sub(total + 3, 2);
}

float group_sum(local float* scratch, float own) {
  const int id = get_local_id(0);
  scratch[id] = own;
  for (int step = get_local_size(0) / 2, unused = 0; step; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < step) scratch[id] += scratch[id + step];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return scratch[0];
}

kernel void groups(global float data[], local float* first, local float* second) {
  local float share;
  float own[2] = {data[get_global_id(0)], 1}, *mine = own;
  float sum = group_sum(first, *mine);
  if (!get_local_id(0)) share = 1 / sum;
  {
    float sum = 2 * group_sum(second, own[0] * own[0]);
    own[1] += sum;
  }
  data[get_global_id(0)] = *mine * share + own[1] / sum + second[1];
}

kernel void images(read_only image2d_t in, write_only image2d_t out, sampler_t given) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  const sampler_t bordered = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
  float2 between = (convert_float2(at) + 0.25f) / convert_float2(get_image_dim(in));
  float4 sum = read_imagef(in, given, at - 1) + 2 * read_imagef(in, bordered, at - (int2)(2, 0));
  sum += read_imagef(in, smooth, between) * read_imagef(in, given, convert_float2(at) + 1.5f);
  write_imagef(out, at, sum);
}

kernel void copies(global float* data, local float* tile) {
  global float* own = data + get_group_id(0) * get_local_size(0);
  event_t done = async_work_group_copy(tile, own, get_local_size(0), 0);
  wait_group_events(1, &done);
  data[get_global_id(0)] = 2 * tile[get_local_id(0)];
}
