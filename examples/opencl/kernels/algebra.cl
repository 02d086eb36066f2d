kernel void saxpy_strided(global const float* x, global float* y, float alpha, int stride, int n) {
  int step = get_global_size(0);
  for (int i = get_global_id(0); i < n; i += step) {
    y[i * stride] = alpha * x[i] + y[i * stride];
  }
}

kernel void matrix_vector(global const float* matrix, global const float* vector,
                          global float* result, int rows, int columns) {
  int row = get_global_id(0);
  if (row >= rows) return;
  float sum = 0.0f;
  for (int column = 0; column < columns; column++) {
    sum += matrix[row * columns + column] * vector[column];
  }
  result[row] = sum;
}

kernel void matrix_product(global const float* left, global const float* right,
                           global float* product, int inner, int width, float beta) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  float sum = beta * product[y * width + x];
  for (int k = 0; k < inner; ++k) {
    sum = fma(left[y * inner + k], right[k * width + x], sum);
  }
  product[y * width + x] = sum;
}

kernel void sparse_product(global const int* starts, global const int* columns,
                           global const float* values, global const float* x, global float* y) {
  int row = get_global_id(0);
  int end = starts[row + 1];
  float sum = 0.0f;
  for (int entry = starts[row]; entry < end; entry++) {
    sum += values[entry] * x[columns[entry]];
  }
  y[row] = sum;
}

float2 complex_product(float2 a, float2 b) {
  return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

kernel void butterfly(global float2* data, int span) {
  int i = get_global_id(0);
  int k = i & (span - 1);
  int low = (i - k) * 2 + k;
  float angle = -M_PI_F * k / span;
  float2 odd = complex_product(data[low + span], (float2)(cos(angle), sin(angle)));
  data[low + span] = data[low] - odd;
  data[low] += odd;
}

kernel void horner(global float* points, constant float* coefficients, int degree) {
  size_t i = get_global_id(0);
  float value = coefficients[degree];
  while (degree > 0) {
    degree--;
    value = value * points[i] + coefficients[degree];
  }
  points[i] = value;
}

kernel void transform_points(global const float4* points, constant float4* rows,
                             global float4* moved) {
  int i = get_global_id(0);
  float4 p = points[i];
  float4 q = (float4)(dot(rows[0], p), dot(rows[1], p), dot(rows[2], p), dot(rows[3], p));
  moved[i] = q.w != 0.0f ? q / q.w : q;
}

kernel void softmax(global const float* logits, global float* shares, int classes) {
  int first = get_global_id(0) * classes;
  float peak = logits[first];
  for (int i = 1; i < classes; i++) {
    peak = fmax(peak, logits[first + i]);
  }
  float total = 0.0f;
  for (int i = 0; i < classes; i++) {
    total += exp(logits[first + i] - peak);
  }
  for (int i = 0; i < classes; i++) {
    shares[first + i] = exp(logits[first + i] - peak) / total;
  }
}

kernel void momentum_step(global float* weights, global float* velocity,
                          global const float* gradient, float rate, float decay, int n) {
  int i = get_global_id(0);
  if (i < n) {
    float v = 0.9f * velocity[i] - rate * (gradient[i] + decay * weights[i]);
    velocity[i] = v;
    weights[i] += v;
  }
}

kernel void activate(global const float* in, global float* out, int kind) {
  int i = get_global_id(0);
  float x = in[i];
  switch (kind) {
    case 0:
      x = fmax(x, 0.0f);
      break;
    case 1:
      x = 1.0f / (1.0f + exp(-x));
      break;
    default:
      x = tanh(x);
  }
  out[i] = x;
}
