class Runs {
  static int longestRun(int[] values) {
    int best = 0;
    int length = 0;
    for (int i = 0; i < values.length; i++) {
      if (i > 0 && values[i] == values[i - 1]) {
        length++;
      } else {
        length = 1;
      }
      best = Math.max(best, length);
    }
    return best;
  }
}

class Powers {
  static long modularPower(long base, long exponent, long modulus) {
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
}

class Words {
  static String capitalise(String text) {
    StringBuilder output = new StringBuilder();
    boolean atStart = true;
    for (char letter : text.toCharArray()) {
      if (atStart) {
        output.append(Character.toUpperCase(letter));
      } else {
        output.append(letter);
      }
      atStart = Character.isWhitespace(letter);
    }
    return output.toString();
  }
}

class Signals {
  static double[] movingAverage(double[] samples, int window) {
    double[] averages = new double[samples.length];
    double sum = 0.0;
    for (int i = 0; i < samples.length; i++) {
      sum += samples[i];
      if (i >= window) {
        sum -= samples[i - window];
      }
      averages[i] = sum / Math.min(window, i + 1);
    }
    return averages;
  }
}
