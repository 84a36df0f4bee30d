package java.lang;

public final class Byte extends Number implements Comparable<Byte> {
    public static final byte MIN_VALUE = -128, MAX_VALUE = 127;
    private static final Byte[] SMALL = new Byte[256];
    private final byte value;

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Byte((byte) (i - 128));
    }

    public Byte(byte value) { this.value = value; }

    public static Byte valueOf(byte x) { return SMALL[x + 128]; }
    public static Byte valueOf(String text) { return parseByte(text); }
    public static int hashCode(byte x) { return x; }
    public static String toString(byte x) { return Integer.toString(x); }
    public static int compare(byte x, byte y) { return x - y; }
    public int intValue() { return value; }
    public long longValue() { return value; }
    public float floatValue() { return value; }
    public double doubleValue() { return value; }
    public int compareTo(Byte other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Byte it && it.value == value; }
    public int hashCode() { return hashCode(value); }
    public String toString() { return toString(value); }

    public static byte parseByte(String text) { return (byte) Long.parse(text, 10, MIN_VALUE); }
    public static int toUnsignedInt(byte x) { return x & 0xff; }
}
