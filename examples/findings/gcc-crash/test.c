int main(void) {
  switch ((_Bool)(0, 0)) {
  }
  return 0;
}
