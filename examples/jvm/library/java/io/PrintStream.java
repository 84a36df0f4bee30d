package java.io;

public class PrintStream {
    private final boolean isError;

    public PrintStream(boolean isError) { this.isError = isError; }

    public void flush() { Machine.flush(); }
    public PrintStream printf(String format, Object... args) { return format(format, args); }
    public PrintStream format(String format, Object... args) { print(String.format(format, args)); return this; }
    public void print(String value) { Machine.write(isError, String.valueOf(value)); }
    public void print(Object value) { print(String.valueOf(value)); }
    public void print(char[] value) { print(String.valueOf(value)); }
    public void print(boolean value) { print(String.valueOf(value)); }
    public void print(char value) { print(String.valueOf(value)); }
    public void print(int value) { print(String.valueOf(value)); }
    public void print(long value) { print(String.valueOf(value)); }
    public void print(float value) { print(String.valueOf(value)); }
    public void print(double value) { print(String.valueOf(value)); }
    public void println() { print("\n"); }
    public void println(String value) { print(value + "\n"); }
    public void println(Object value) { println(String.valueOf(value)); }
    public void println(char[] value) { println(String.valueOf(value)); }
    public void println(boolean value) { println(String.valueOf(value)); }
    public void println(char value) { println(String.valueOf(value)); }
    public void println(int value) { println(String.valueOf(value)); }
    public void println(long value) { println(String.valueOf(value)); }
    public void println(float value) { println(String.valueOf(value)); }
    public void println(double value) { println(String.valueOf(value)); }
}
