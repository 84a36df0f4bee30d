package java.lang;

public final class Integer extends Number implements Comparable<Integer> {
    public static final int MIN_VALUE = 1 << 31, MAX_VALUE = ~MIN_VALUE;
    private static final Integer[] SMALL = new Integer[256];
    private final int value;

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Integer(i - 128);
    }

    public Integer(int value) { this.value = value; }

    public static Integer valueOf(int x) { return x >= -128 && x < 128 ? SMALL[x + 128] : new Integer(x); }
    public static Integer valueOf(String text) { return parseInt(text); }
    public static int hashCode(int x) { return x; }
    public static String toString(int x) { return Long.toString(x); }
    public static int compare(int x, int y) { return x < y ? -1 : x > y ? 1 : 0; }
    public static int sum(int x, int y) { return x + y; }
    public static int min(int x, int y) { return Math.min(x, y); }
    public static int max(int x, int y) { return Math.max(x, y); }
    public int intValue() { return value; }
    public long longValue() { return value; }
    public float floatValue() { return value; }
    public double doubleValue() { return value; }
    public int compareTo(Integer other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Integer it && it.value == value; }
    public int hashCode() { return hashCode(value); }
    public String toString() { return toString(value); }

    public static int parseInt(String text) { return parseInt(text, 10); }
    public static int parseInt(String text, int radix) { return (int) Long.parse(text, radix, MIN_VALUE); }
    public static String toString(int x, int radix) { return Long.toString(x, radix); }
    public static String toHexString(int x) { return Long.toHexString(toUnsignedLong(x)); }
    public static String toOctalString(int x) { return Long.toOctalString(toUnsignedLong(x)); }
    public static String toBinaryString(int x) { return Long.toBinaryString(toUnsignedLong(x)); }
    public static long toUnsignedLong(int x) { return x & 0xffffffffL; }
    public static int compareUnsigned(int x, int y) { return compare(x + MIN_VALUE, y + MIN_VALUE); }
    public static int divideUnsigned(int x, int y) { return (int) (toUnsignedLong(x) / toUnsignedLong(y)); }
    public static int remainderUnsigned(int x, int y) { return (int) (toUnsignedLong(x) % toUnsignedLong(y)); }
    public static int signum(int x) { return compare(x, 0); }
    public static int bitCount(int x) { return Long.bitCount(toUnsignedLong(x)); }
    public static int numberOfLeadingZeros(int x) { return Long.numberOfLeadingZeros(toUnsignedLong(x)) - 32; }
    public static int numberOfTrailingZeros(int x) { return Long.numberOfTrailingZeros(x | 1L << 32); }
    public static int highestOneBit(int x) { return x & MIN_VALUE >>> numberOfLeadingZeros(x); }
    public static int lowestOneBit(int x) { return x & -x; }
    public static int rotateLeft(int x, int count) { return x << count | x >>> -count; }
    public static int rotateRight(int x, int count) { return x >>> count | x << -count; }
    public static int reverse(int x) { return (int) (Long.reverse(x) >> 32); }
    public static int reverseBytes(int x) { return (int) (Long.reverseBytes(x) >> 32); }
}
