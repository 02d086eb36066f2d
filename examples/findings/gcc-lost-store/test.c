#include <stdio.h>

int a = 1;

int A(double* b) {
  for (int c = 0; c * a < 2; c++)
    b[c + c] = b[c];
  return 0;
}

int main(void) {
  double d[3] = {0, 1};
  A(d);
  printf("%.17g\n", d[2]);
  return 0;
}
