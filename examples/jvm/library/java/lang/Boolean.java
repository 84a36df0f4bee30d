package java.lang;

public final class Boolean implements Comparable<Boolean>, java.io.Serializable {
    public static final Boolean TRUE = new Boolean(true), FALSE = new Boolean(false);
    private final boolean value;

    public Boolean(boolean value) { this.value = value; }

    public static Boolean valueOf(boolean value) { return value ? TRUE : FALSE; }
    public static boolean parseBoolean(String text) { return "true".equalsIgnoreCase(text); }
    public static int compare(boolean x, boolean y) { return x == y ? 0 : x ? 1 : -1; }
    public static int hashCode(boolean value) { return value ? 1231 : 1237; }
    public static String toString(boolean value) { return String.valueOf(value); }
    public boolean booleanValue() { return value; }
    public int compareTo(Boolean other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Boolean it && it.value == value; }
    public int hashCode() { return hashCode(value); }
    public String toString() { return toString(value); }
}
