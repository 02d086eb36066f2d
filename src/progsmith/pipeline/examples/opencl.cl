kernel void blur_rows(global const float* image, global float* blurred, int width, int height) {
  int x = get_global_id(0);
  int y = get_global_id(1);
  if (x >= width || y >= height) {
    return;
  }
  float sum = 0.0f;
  float total = 0.0f;
  for (int offset = -2; offset <= 2; offset++) {
    int column = clamp(x + offset, 0, width - 1);
    float weight = exp(-0.5f * offset * offset);
    sum += weight * image[y * width + column];
    total += weight;
  }
  blurred[y * width + x] = sum / total;
}

kernel void move_particles(global float* position, global float* velocity,
    global const float* force, float step, int count) {
  int i = get_global_id(0);
  if (i < count) {
    float speed = 0.99f * velocity[i] + step * force[i];
    float place = position[i] + step * speed;
    if (place < 0.0f) {
      place = -place;
      speed = -0.8f * speed;
    } else if (place > 1.0f) {
      place = 2.0f - place;
      speed = -0.8f * speed;
    }
    position[i] = place;
    velocity[i] = speed;
  }
}

kernel void nearest_centre(global const float* points, global const float* centres,
    global int* labels, int features, int clusters) {
  int point = get_global_id(0);
  float nearest = MAXFLOAT;
  int label = 0;
  for (int k = 0; k < clusters; k++) {
    float distance = 0.0f;
    for (int f = 0; f < features; f++) {
      float gap = points[point * features + f] - centres[k * features + f];
      distance += gap * gap;
    }
    if (distance < nearest) {
      nearest = distance;
      label = k;
    }
  }
  labels[point] = label;
}
