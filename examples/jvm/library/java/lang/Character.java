package java.lang;

public final class Character implements java.io.Serializable, Comparable<Character> {
    public static final char MIN_VALUE = 0, MAX_VALUE = 0xffff;
    private static final Character[] SMALL = new Character[128];
    private final char value;

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Character((char) i);
    }

    public Character(char value) { this.value = value; }

    public static Character valueOf(char x) { return x < 128 ? SMALL[x] : new Character(x); }
    public static int hashCode(char x) { return x; }
    public static String toString(char x) { return String.valueOf(x); }
    public static int compare(char x, char y) { return x - y; }
    public char charValue() { return value; }
    public int compareTo(Character other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Character it && it.value == value; }
    public int hashCode() { return hashCode(value); }
    public String toString() { return toString(value); }

    /** Only ASCII has digits here. */
    public static boolean isDigit(char c) { return c >= '0' && c <= '9'; }
    public static boolean isLetter(char c) { return c < 128 ? isUpperCase(c) || isLowerCase(c) : is(c, 1); }
    public static boolean isLetterOrDigit(char c) { return isLetter(c) || isDigit(c); }
    public static boolean isUpperCase(char c) { return c < 128 ? c >= 'A' && c <= 'Z' : is(c, 2); }
    public static boolean isLowerCase(char c) { return c < 128 ? c >= 'a' && c <= 'z' : is(c, 4); }
    public static boolean isWhitespace(char c) { return c < 128 ? c >= 9 && c <= 13 || c >= 28 && c <= 32 : is(c, 8); }
    public static boolean isHighSurrogate(char c) { return c >> 10 == 0xd800 >> 10; }
    public static boolean isLowSurrogate(char c) { return c >> 10 == 0xdc00 >> 10; }
    public static char toUpperCase(char c) { return !isLowerCase(c) ? c : c < 128 ? (char) (c - 32) : cased(c, true); }
    public static char toLowerCase(char c) { return !isUpperCase(c) ? c : c < 128 ? (char) (c + 32) : cased(c, false); }
    public static char forDigit(int digit, int radix) {
        return (char) (digit < 0 || digit >= radix ? 0 : digit < 10 ? '0' + digit : 'a' + digit - 10);
    }
    public static int getNumericValue(char c) { return digit(c, 36); }

    public static int digit(char c, int radix) {
        int digit = isDigit(c) ? c - '0' : c < 128 && isLetter(c) ? (c | 32) - 'a' + 10 : radix;
        return digit < radix ? digit : -1;
    }

    private static boolean is(char c, int kind) { return (Machine.characterKind(c) & kind) != 0; }

    private static char cased(char c, boolean isUpper) {
        String text = Machine.withCase(toString(c), isUpper);
        return text.length() == 1 ? text.charAt(0) : c;
    }
}
