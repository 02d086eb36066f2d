int longest_rise(const int* values, int count, int* first, int* last) {
  if (count <= 0) {
    return 0;
  }
  int best = 1;
  int start = 0;
  *first = 0;
  *last = 0;
  for (int i = 1; i < count; i++) {
    if (values[i] <= values[i - 1]) {
      start = i;
    }
    int length = i - start + 1;
    int is_higher = length == best && values[i] > values[*last];
    if (length > best || is_higher) {
      best = length;
      *first = start;
      *last = i;
    }
  }
  return best;
}

int escape_quotes(const char* text, char* output, int room) {
  int used = 0;
  for (int i = 0; text[i] != '\0'; i++) {
    char letter = text[i];
    int is_special = letter == '"' || letter == '\\' || letter == '\n';
    if (used + is_special + 1 >= room) {
      return -1;
    }
    if (is_special) {
      output[used++] = '\\';
    }
    output[used++] = letter == '\n' ? 'n' : letter;
  }
  if (used >= room) {
    return -1;
  }
  output[used] = '\0';
  return used;
}

double relax(const double* grid, double* next, int rows, int columns) {
  double change = 0.0;
  for (int y = 1; y < rows - 1; y++) {
    for (int x = 1; x < columns - 1; x++) {
      int at = y * columns + x;
      double across = grid[at - 1] + grid[at + 1];
      double down = grid[at - columns] + grid[at + columns];
      next[at] = 0.25 * (across + down);
      double difference = next[at] - grid[at];
      change += difference * difference;
    }
  }
  return change;
}
