typedef struct {
  float4 position;
  float4 velocity;
  float mass;
} Particle;

struct Moments {
  float mean;
  float variance;
};

kernel void push(global Particle* particles, global const float4* forces, float dt) {
  int i = get_global_id(0);
  Particle p = particles[i];
  p.velocity += forces[i] * (dt / p.mass);
  p.position += p.velocity * dt;
  particles[i] = p;
}

kernel void bounce(global Particle* particles, float ground, float damping, int n) {
  int i = get_global_id(0);
  global Particle* p = &particles[i];
  if (i < n && p->position.y < ground) {
    p->position.y = 2.0f * ground - p->position.y;
    p->velocity.y *= -damping;
  }
}

kernel void gravity(global const float4* bodies, global float4* pulls, float softening, int n) {
  int i = get_global_id(0);
  float3 pull = (float3)(0.0f);
  for (int j = 0; j < n; j++) {
    float3 offset = bodies[j].xyz - bodies[i].xyz;
    float inverse = rsqrt(dot(offset, offset) + softening);
    pull += offset * (bodies[j].w * inverse * inverse * inverse);
  }
  pulls[i] = (float4)(pull, 0.0f);
}

kernel void diffuse(global const float* now, global float* next, float rate, int width) {
  int x = get_global_id(0) + 1;
  int y = get_global_id(1) + 1;
  int at = y * width + x;
  float around = now[at - 1] + now[at + 1] + now[at - width] + now[at + width];
  next[at] = now[at] + rate * (around - 4.0f * now[at]);
}

kernel void life(global const int* cells, global int* next, int size) {
  int x = get_global_id(0);
  int y = get_global_id(1);
  int alive = 0;
  for (int dy = -1; dy <= 1; dy++) {
    for (int dx = -1; dx <= 1; dx++) {
      alive += cells[(y + dy + size) % size * size + (x + dx + size) % size];
    }
  }
  next[y * size + x] = alive == 3 || (alive == 4 && cells[y * size + x]);
}

kernel void row_moments(global const float* table, global struct Moments* moments, int n) {
  int row = get_global_id(0);
  float sum = 0.0f;
  float squares = 0.0f;
  for (int i = 0; i < n; i++) {
    float value = table[row * n + i];
    sum += value;
    squares += value * value;
  }
  moments[row].mean = sum / n;
  moments[row].variance = (squares - sum * sum / n) / n;
}

kernel void nearest_centre(global const float2* points, constant float2* centres,
                           global int* labels, int k) {
  int i = get_global_id(0);
  int best = 0;
  float least = MAXFLOAT;
  for (int c = 0; c < k; c++) {
    float gap = distance(points[i], centres[c]);
    if (gap < least) {
      least = gap;
      best = c;
    }
  }
  labels[i] = best;
}

kernel void hit_sphere(global const float4* rays, global float* depths, float4 centre,
                       float radius) {
  int i = get_global_id(0);
  float along = dot(normalize(rays[i]), centre);
  float reach = along * along - dot(centre, centre) + radius * radius;
  if (reach < 0.0f) {
    depths[i] = -1.0f;
  } else {
    depths[i] = along - sqrt(reach);
  }
}

float bell(float x, float width) {
  return exp(-0.5f * x * x / (width * width));
}

kernel void integrate(global float* areas, float step, float width, int slices) {
  int i = get_global_id(0);
  float start = i * slices * step;
  float area = 0.0f;
  for (int slice = 0; slice < slices; slice++) {
    area += bell(start + (slice + 0.5f) * step, width);
  }
  areas[i] = area * step;
}

kernel void interpolate(global const float* table, global const float* places,
                        global float* values, int n) {
  int i = get_global_id(0);
  float place = places[i] * (n - 1);
  int below = clamp((int)floor(place), 0, n - 2);
  float share = place - below;
  values[i] = (1.0f - share) * table[below] + share * table[below + 1];
}
