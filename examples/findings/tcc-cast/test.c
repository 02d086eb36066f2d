#include <stdio.h>

signed char a = -1;

int main(void) {
  printf("%d\n", 0 + (unsigned short)a);
  return 0;
}
