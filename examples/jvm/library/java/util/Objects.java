package java.util;

public final class Objects {
    public static boolean equals(Object x, Object y) { return x == y || x != null && x.equals(y); }
    public static int hashCode(Object x) { return x == null ? 0 : x.hashCode(); }
    public static int hash(Object... values) { return Arrays.hashCode(values); }
    public static String toString(Object x) { return String.valueOf(x); }
    public static boolean isNull(Object x) { return x == null; }
    public static boolean nonNull(Object x) { return x != null; }
    public static <T> T requireNonNull(T x) { return requireNonNull(x, null); }

    public static <T> T requireNonNull(T x, String message) {
        if (x == null) throw new NullPointerException(message);
        return x;
    }

    public static int checkIndex(int index, int length) {
        if (index >= 0 && index < length) return index;
        throw new IndexOutOfBoundsException("Index " + index + " out of bounds for length " + length);
    }
}
