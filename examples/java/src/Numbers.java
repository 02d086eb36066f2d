package example;

/** Small routines on numbers and arrays of them. */
public final class Numbers {
    private static final int BASE = 10;

    public static int gcd(int first, int second) {
        while (second != 0) {
            int rest = first % second;
            first = second;
            second = rest;
        }
        return first;
    }

    public static int lcm(int first, int second) {
        if (first == 0 || second == 0) return 0;
        return first / gcd(first, second) * second;
    }

    public static int digitSum(int number) {
        int sum = 0;
        while (number > 0) {
            sum += number % BASE;
            number /= BASE;
        }
        return sum;
    }

    public static boolean isPrime(int number) {
        if (number < 2) return false;
        for (int factor = 2; factor * factor <= number; factor++) {
            if (number % factor == 0) return false;
        }
        return true;
    }

    public static int power(int base, int exponent) {
        int result = 1;
        for (int step = 0; step < exponent; step++) result *= base;
        return result;
    }

    public static int sum(int[] values) {
        int total = 0;
        for (int value : values) total += value;
        return total;
    }

    public static int largest(int[] values) {
        int best = values[0];
        for (int i = 1; i < values.length; i++) best = Math.max(best, values[i]);
        return best;
    }

    public static int count(int[] values, int wanted) {
        int found = 0;
        for (int i = 0; i < values.length; i++) {
            if (values[i] == wanted) found++;
        }
        return found;
    }

    public static int indexOf(int[] values, int wanted) {
        for (int i = 0; i < values.length; i++) {
            if (values[i] == wanted) return i;
        }
        return -1;
    }

    public static boolean isSorted(int[] values) {
        for (int i = 1; i < values.length; i++) {
            if (values[i - 1] > values[i]) return false;
        }
        return true;
    }

    public static int dot(int[] left, int[] right) {
        int total = 0;
        for (int i = 0; i < left.length; i++) total += left[i] * right[i];
        return total;
    }

    public static void accumulate(int[] values) {
        for (int i = 1; i < values.length; i++) values[i] += values[i - 1];
    }

    public static int clamp(int value, int low, int high) {
        if (value < low) return low;
        if (value > high) return high;
        return value;
    }
}
