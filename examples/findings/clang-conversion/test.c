#include <stdio.h>
#pragma STDC FP_CONTRACT OFF

int a = 1;

int main(void) {
  printf("%ld\n", (long)((0 || a) * 0x1p51));
  return 0;
}
