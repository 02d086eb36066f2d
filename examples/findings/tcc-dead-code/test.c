int a;

int main(void) {
  0 && ((a && 1) || 0);
  return 0;
}
