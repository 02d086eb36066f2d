/* OpenCL's images, as plain buffers that are sampled in software. */
typedef Image image1d_t, image2d_t, image3d_t;
typedef unsigned sampler_t;

#define ADDRESSING(sampler) ((sampler) & 14)

/* Gives -1 for a coordinate on the border, whose pixels are zero. */
DEVICE int addressed(int at, int size, sampler_t sampler) {
  if (at >= 0 && at < size) return at;
  if (ADDRESSING(sampler) == CLK_ADDRESS_CLAMP) return -1;
  if (ADDRESSING(sampler) == CLK_ADDRESS_REPEAT) return (at % size + size) % size;
  return at < 0 ? 0 : size - 1;
}

DEVICE long pixel_index(Image image, sampler_t sampler, int x, int y, int z) {
  x = addressed(x, image.width, sampler);
  y = addressed(y, image.height, sampler);
  z = addressed(z, image.depth, sampler);
  return (x | y | z) < 0 ? -1 : ((long)z * image.height + y) * image.width + x;
}

DEVICE float in_pixels(float at, int size, sampler_t sampler) {
  if (!(sampler & CLK_NORMALIZED_COORDS_TRUE)) return fmaxf(fminf(at, size + 1), -2);
  if (ADDRESSING(sampler) == CLK_ADDRESS_REPEAT) at -= floorf(at);
  if (ADDRESSING(sampler) == CLK_ADDRESS_MIRRORED_REPEAT) at = fabsf(at - 2 * rintf(at / 2));
  return fmaxf(fminf(at * size, size + 1), -2);
}

DEVICE long nearest_index(Image image, sampler_t sampler, float x, float y, float z) {
  return pixel_index(image, sampler, (int)floorf(in_pixels(x, image.width, sampler)),
                     (int)floorf(in_pixels(y, image.height, sampler)),
                     (int)floorf(in_pixels(z, image.depth, sampler)));
}

/* Gives one channel, as the mean of the pixels around a point, each weighed by its nearness. */
DEVICE float interpolated(Image image, sampler_t sampler, float x, float y, float z, int axes,
                          int channel) {
  float sum = 0, point[] = {in_pixels(x, image.width, sampler), in_pixels(y, image.height, sampler),
                            in_pixels(z, image.depth, sampler)};
  for (int corner = 0; corner < 1 << axes; corner++) {
    int at[3] = {0, 0, 0};
    float weight = 1;
    for (int axis = 0; axis < axes; axis++) {
      at[axis] = (int)floorf(point[axis] - 0.5f) + (corner >> axis & 1);
      weight *= 1 - fabsf(point[axis] - 0.5f - at[axis]);
    }
    long index = pixel_index(image, sampler, at[0], at[1], at[2]);
    if (index >= 0) sum += weight * ((const float*)image.pixels)[4 * index + channel];
  }
  return sum;
}

DEVICE int get_image_width(Image image) { return image.width; }
DEVICE int get_image_height(Image image) { return image.height; }
DEVICE int get_image_depth(Image image) { return image.depth; }
