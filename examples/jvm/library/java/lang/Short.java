package java.lang;

public final class Short extends Number implements Comparable<Short> {
    public static final short MIN_VALUE = -32768, MAX_VALUE = 32767;
    private static final Short[] SMALL = new Short[256];
    private final short value;

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Short((short) (i - 128));
    }

    public Short(short value) { this.value = value; }

    public static Short valueOf(short x) { return x >= -128 && x < 128 ? SMALL[x + 128] : new Short(x); }
    public static Short valueOf(String text) { return parseShort(text); }
    public static int hashCode(short x) { return x; }
    public static String toString(short x) { return Integer.toString(x); }
    public static int compare(short x, short y) { return x - y; }
    public int intValue() { return value; }
    public long longValue() { return value; }
    public float floatValue() { return value; }
    public double doubleValue() { return value; }
    public int compareTo(Short other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Short it && it.value == value; }
    public int hashCode() { return hashCode(value); }
    public String toString() { return toString(value); }

    public static short parseShort(String text) { return (short) Long.parse(text, 10, MIN_VALUE); }
}
