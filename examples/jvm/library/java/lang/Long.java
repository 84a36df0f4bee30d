package java.lang;

public final class Long extends Number implements Comparable<Long> {
    public static final long MIN_VALUE = 1L << 63, MAX_VALUE = ~MIN_VALUE;
    private static final Long[] SMALL = new Long[256];
    private final long value;

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Long(i - 128);
    }

    public Long(long value) { this.value = value; }

    public static Long valueOf(long x) { return x >= -128 && x < 128 ? SMALL[(int) x + 128] : new Long(x); }
    public static Long valueOf(String text) { return parseLong(text); }
    public static int hashCode(long x) { return (int) (x ^ x >>> 32); }
    public static String toString(long x) { return new StringBuilder(20).append(x).toString(); }
    public static int compare(long x, long y) { return x < y ? -1 : x > y ? 1 : 0; }
    public static long sum(long x, long y) { return x + y; }
    public static long min(long x, long y) { return Math.min(x, y); }
    public static long max(long x, long y) { return Math.max(x, y); }
    public int intValue() { return (int) value; }
    public long longValue() { return value; }
    public float floatValue() { return value; }
    public double doubleValue() { return value; }
    public int compareTo(Long other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Long it && it.value == value; }
    public int hashCode() { return hashCode(value); }
    public String toString() { return toString(value); }

    public static native int bitCount(long x);
    public static native int numberOfLeadingZeros(long x);
    public static native int numberOfTrailingZeros(long x);
    public static long parseLong(String text) { return parseLong(text, 10); }
    public static long parseLong(String text, int radix) { return parse(text, radix, MIN_VALUE); }
    public static String toHexString(long x) { return unsigned(x, 4); }
    public static String toOctalString(long x) { return unsigned(x, 3); }
    public static String toBinaryString(long x) { return unsigned(x, 1); }
    public static int compareUnsigned(long x, long y) { return compare(x + MIN_VALUE, y + MIN_VALUE); }
    public static int signum(long x) { return compare(x, 0); }
    public static long highestOneBit(long x) { return x & MIN_VALUE >>> numberOfLeadingZeros(x); }
    public static long lowestOneBit(long x) { return x & -x; }
    public static long rotateLeft(long x, int count) { return x << count | x >>> -count; }
    public static long rotateRight(long x, int count) { return x >>> count | x << -count; }
    public static long remainderUnsigned(long x, long y) { return x - divideUnsigned(x, y) * y; }
    private static long swap(long x, int width, long mask) { return (x & mask) << width | x >>> width & mask; }

    public static long reverseBytes(long x) {
        return rotateLeft(swap(swap(x, 8, 0x00ff00ff00ff00ffL), 16, 0x0000ffff0000ffffL), 32);
    }

    public static long reverse(long x) {
        return swap(swap(swap(reverseBytes(x), 1, 0x5555555555555555L), 2, 0x3333333333333333L), 4, 0x0f0f0f0f0f0f0f0fL);
    }

    public static long divideUnsigned(long x, long y) {
        long estimate = y < 0 ? 0 : (x >>> 1) / y << 1;
        return estimate + (compareUnsigned(x - estimate * y, y) >= 0 ? 1 : 0);
    }

    public static String toString(long x, int radix) {
        if (radix < 2 || radix > 36) radix = 10;
        StringBuilder out = new StringBuilder();
        long rest = x;
        do out.append(Character.forDigit((int) Math.abs(rest % radix), radix));
        while ((rest /= radix) != 0);
        return out.append(x < 0 ? "-" : "").reverse().toString();
    }

    private static String unsigned(long x, int bits) {
        StringBuilder out = new StringBuilder();
        do out.append(Character.forDigit((int) x & (1 << bits) - 1, 16));
        while ((x >>>= bits) != 0);
        return out.reverse().toString();
    }

    /** The sum is kept negative, since there are more negative numbers. */
    static long parse(String text, int radix, long least) {
        if (text == null) throw new NumberFormatException("Cannot parse null string");
        boolean isNegative = text.startsWith("-");
        int first = isNegative || text.startsWith("+") ? 1 : 0, i = first;
        long sum = 0, limit = isNegative ? least : least + 1;
        for (; i < text.length(); i++) {
            int digit = Character.digit(text.charAt(i), radix);
            if (digit < 0 || sum < limit / radix || sum * radix < limit + digit) break;
            sum = sum * radix - digit;
        }
        if (i > first && i == text.length()) return isNegative ? sum : -sum;
        throw new NumberFormatException("For input string: \"" + text + (radix == 10 ? "\"" : "\" under radix " + radix));
    }
}
