import com.sun.tools.javac.api.JavacTaskPool;
import java.io.*;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.Pattern;
import javax.tools.*;

/**
 * javac, kept running. A request is a file's name and its text, each as a length and UTF-8. The
 * answer is a line: empty, or the earliest error's position and message. Nothing is written or run.
 */
class Checker {
  static final Pattern DECLARATION = Pattern.compile("\\b(?:class|interface|enum|record)\\s");

  // javac would stop at a syntax error, and miss the errors of types and names before it.
  static final List<String> OPTIONS =
      List.of("-proc:none", "-nowarn", "-g:none", "-XDshould-stop.ifError=FLOW");

  public static void main(String[] arguments) throws IOException {
    var in = new DataInputStream(new BufferedInputStream(System.in));
    var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    var files = isolatedFiles();
    // As in jshell, the pool keeps the standard library's classes loaded between programs.
    var pool = new JavacTaskPool(1);
    out.println(System.getProperty("java.version"));
    while (true) {
      String name, text;
      try {
        name = read(in);
        text = read(in);
      } catch (EOFException end) {
        return;
      }
      // A pool would remember a package or a nested type, and hold it against later programs.
      var declared = DECLARATION.matcher(text).results().count();
      var chosen = declared > 1 || text.contains("package") ? new JavacTaskPool(1) : pool;
      out.println(earliestError(chosen, files, source(name, text)));
    }
  }

  static String earliestError(JavacTaskPool pool, JavaFileManager files, JavaFileObject source) {
    var found = new DiagnosticCollector<JavaFileObject>();
    boolean passed;
    try {
      passed =
          pool.getTask(
              Writer.nullWriter(), files, found, OPTIONS, null, List.of(source), t -> t.call());
    } catch (RuntimeException | VirtualMachineError | AssertionError crash) {
      passed = false; // The pool drops a compiler that has thrown.
    }
    return found.getDiagnostics().stream()
        .filter(diagnostic -> diagnostic.getKind() == Diagnostic.Kind.ERROR)
        .min(Comparator.comparingLong(Diagnostic::getPosition))
        .map(error -> Math.max(error.getPosition(), 0) + " " + firstLine(error))
        .orElse(passed ? "" : "0 javac crashed");
  }

  static String firstLine(Diagnostic<?> error) {
    return error.getMessage(Locale.ROOT).lines().findFirst().orElse("");
  }

  static String read(DataInputStream in) throws IOException {
    return new String(in.readNBytes(in.readInt()), StandardCharsets.UTF_8);
  }

  static JavaFileObject source(String name, String text) {
    return new SimpleJavaFileObject(URI.create("memory:/source"), JavaFileObject.Kind.SOURCE) {
      @Override
      public CharSequence getCharContent(boolean ignoreEncodingErrors) {
        return text;
      }

      @Override
      public boolean isNameCompatible(String simpleName, Kind kind) {
        return name.equals(simpleName + kind.extension);
      }
    };
  }

  /** Sees only the standard library, and throws class files away. */
  static JavaFileManager isolatedFiles() throws IOException {
    var standard = ToolProvider.getSystemJavaCompiler().getStandardFileManager(null, null, null);
    standard.setLocation(StandardLocation.CLASS_PATH, List.of());
    return new ForwardingJavaFileManager<>(standard) {
      @Override
      public JavaFileObject getJavaFileForOutput(
          Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
        return new SimpleJavaFileObject(URI.create("memory:/class"), kind) {
          @Override
          public OutputStream openOutputStream() {
            return OutputStream.nullOutputStream();
          }
        };
      }
    };
  }
}
