package java.lang;

public final class Float extends Number implements Comparable<Float> {
    public static final float MIN_VALUE = 0x1p-149f, MAX_VALUE = 0x1.fffffep127f;
    public static final float NaN = 0f / 0, POSITIVE_INFINITY = 1f / 0, NEGATIVE_INFINITY = -1f / 0;
    private final float value;

    public Float(float value) { this.value = value; }

    public static Float valueOf(float x) { return new Float(x); }
    public static Float valueOf(String text) { return parseFloat(text); }
    public static int hashCode(float x) { return floatToIntBits(x); }
    public static String toString(float x) { return Double.arrange(x, Machine.floatDigits(Math.abs(x))); }
    public static int compare(float x, float y) { return Double.compare(x, y); }
    public static float sum(float x, float y) { return x + y; }
    public static float min(float x, float y) { return Math.min(x, y); }
    public static float max(float x, float y) { return Math.max(x, y); }
    public int intValue() { return (int) value; }
    public long longValue() { return (long) value; }
    public float floatValue() { return value; }
    public double doubleValue() { return value; }
    public int compareTo(Float other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Float it && compare(value, it.value) == 0; }
    public int hashCode() { return hashCode(value); }
    public String toString() { return toString(value); }

    public static native int floatToRawIntBits(float x);
    public static native float intBitsToFloat(int bits);
    public static int floatToIntBits(float x) { return isNaN(x) ? 0x7fc00000 : floatToRawIntBits(x); }
    public static boolean isNaN(float x) { return x != x; }
    public static boolean isInfinite(float x) { return Double.isInfinite(x); }
    public static boolean isFinite(float x) { return Double.isFinite(x); }
    public static float parseFloat(String text) { return Machine.parseFloat(Double.checked(text)); }
    public boolean isNaN() { return isNaN(value); }
}
