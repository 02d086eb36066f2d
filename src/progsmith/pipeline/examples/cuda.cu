__global__ void row_means(const float* matrix, float* means, int rows, int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) {
    float sum = 0.0f;
    for (int j = 0; j < columns; j++) {
      sum += matrix[row * columns + j];
    }
    means[row] = sum / columns;
  }
}

__global__ void move_particles(float* position, float* velocity, float step, int count) {
  int i = threadIdx.x + blockIdx.x * blockDim.x;
  if (i >= count) {
    return;
  }
  float place = position[i] + step * velocity[i];
  if (place < 0.0f) {
    place = -place;
    velocity[i] *= -0.8f;
  }
  position[i] = place;
}

__global__ void count_above(const int* values, int* total, int n, int limit) {
  int stride = gridDim.x * blockDim.x;
  int found = 0;
  for (int k = blockDim.x * blockIdx.x + threadIdx.x; k < n; k += stride) {
    if (values[k] > limit) {
      found++;
    }
  }
  if (found > 0) {
    atomicAdd(total, found);
  }
}
