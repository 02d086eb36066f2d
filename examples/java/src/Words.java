package example;

import java.util.ArrayList;
import java.util.List;

/** Small routines on text. */
public class Words {
    private final List<String> seen = new ArrayList<>();

    public boolean remember(String word) {
        if (seen.contains(word)) return false;
        return seen.add(word);
    }

    public int longest() {
        int best = 0;
        for (String word : seen) best = Math.max(best, word.length());
        return best;
    }

    public static int count(String text, char wanted) {
        int found = 0;
        for (int i = 0; i < text.length(); i++) {
            if (text.charAt(i) == wanted) found++;
        }
        return found;
    }

    public static boolean isBlank(String text) {
        for (int i = 0; i < text.length(); i++) {
            if (!Character.isWhitespace(text.charAt(i))) return false;
        }
        return true;
    }

    public static String repeat(String text, int times) {
        StringBuilder result = new StringBuilder();
        for (int i = 0; i < times; i++) result.append(text);
        return result.toString();
    }

    public static int hash(String text) {
        int hash = 0;
        for (int i = 0; i < text.length(); i++) hash = hash * 31 + text.charAt(i);
        return hash;
    }

    /** This one is left out of the corpus: it needs another file. */
    public static boolean hasPrimeLength(String text) {
        return Numbers.isPrime(text.length());
    }
}
