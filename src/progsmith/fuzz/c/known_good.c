/* Prints 1 if the compiler works, and has what tests take for granted. Else it says what is amiss. */
#include <assert.h>
#include <ctype.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

volatile double one = 1, tiny = 0x1p-30, large = 0x1p53, least = 0x1p-1022;

static const char* check(void) {
  int word = 1;
  char first_byte;
  double a = one + tiny, b = one - tiny, c = one, d = large;
  memcpy(&first_byte, &word, 1);
  if (sizeof(int) != 4 || sizeof(long) != 8 || sizeof(void*) != 8 || !first_byte)
    return "the target is not little-endian with 64-bit longs and pointers";
  if (a * b - c != 0)
    return "multiplications are fused with additions; give -ffp-contract=off";
  if (c + d - d != 0 || least / 2 == 0 || sqrt(c) != 1)
    return "floating point does not follow IEEE 754";
  return "1";
}

int main(void) {
  printf("%s\n", check());
  return 0;
}
