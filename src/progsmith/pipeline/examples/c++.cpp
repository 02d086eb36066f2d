#include <algorithm>
#include <string>
#include <vector>

int longest_run(const std::vector<int>& values) {
  int best = 0;
  int length = 0;
  for (size_t i = 0; i < values.size(); i++) {
    if (i > 0 && values[i] == values[i - 1]) {
      length++;
    } else {
      length = 1;
    }
    best = std::max(best, length);
  }
  return best;
}

long modular_power(long base, long exponent, long modulus) {
  if (modulus <= 1 || exponent < 0) {
    return 0;
  }
  long result = 1;
  base %= modulus;
  while (exponent > 0) {
    if (exponent % 2 == 1) {
      result = result * base % modulus;
    }
    base = base * base % modulus;
    exponent /= 2;
  }
  return result;
}

std::string squeeze_spaces(const std::string& text) {
  std::string output;
  bool after_space = true;
  for (char letter : text) {
    bool is_space = letter == ' ' || letter == '\t';
    if (!is_space || !after_space) {
      output.push_back(is_space ? ' ' : letter);
    }
    after_space = is_space;
  }
  return output;
}

void moving_average(const double* samples, double* averages, int count, int window) {
  double sum = 0.0;
  for (int i = 0; i < count; i++) {
    sum += samples[i];
    if (i >= window) {
      sum -= samples[i - window];
    }
    averages[i] = sum / (i < window ? i + 1 : window);
  }
}
