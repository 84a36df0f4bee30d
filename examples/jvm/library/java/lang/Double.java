package java.lang;

public final class Double extends Number implements Comparable<Double> {
    public static final double MIN_VALUE = 0x1p-1074, MAX_VALUE = 0x1.fffffffffffffp1023;
    public static final double NaN = 0d / 0, POSITIVE_INFINITY = 1d / 0, NEGATIVE_INFINITY = -1d / 0;
    private final double value;

    public Double(double value) { this.value = value; }

    public static Double valueOf(double x) { return new Double(x); }
    public static Double valueOf(String text) { return parseDouble(text); }
    public static int hashCode(double x) { return Long.hashCode(doubleToLongBits(x)); }
    public static String toString(double x) { return arrange(x, Machine.doubleDigits(Math.abs(x))); }
    public static double sum(double x, double y) { return x + y; }
    public static double min(double x, double y) { return Math.min(x, y); }
    public static double max(double x, double y) { return Math.max(x, y); }
    public int intValue() { return (int) value; }
    public long longValue() { return (long) value; }
    public float floatValue() { return (float) value; }
    public double doubleValue() { return value; }
    public int compareTo(Double other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Double it && compare(value, it.value) == 0; }
    public int hashCode() { return hashCode(value); }
    public String toString() { return toString(value); }

    public static native long doubleToRawLongBits(double x);
    public static native double longBitsToDouble(long bits);
    public static long doubleToLongBits(double x) { return isNaN(x) ? 0x7ff8L << 48 : doubleToRawLongBits(x); }
    public static boolean isNaN(double x) { return x != x; }
    public static boolean isInfinite(double x) { return Math.abs(x) == POSITIVE_INFINITY; }
    public static boolean isFinite(double x) { return Math.abs(x) <= MAX_VALUE; }
    public static double parseDouble(String text) { return Machine.parseDouble(checked(text)); }
    public boolean isNaN() { return isNaN(value); }

    public static int compare(double x, double y) {
        return x < y ? -1 : x > y ? 1 : Long.compare(doubleToLongBits(x), doubleToLongBits(y));
    }

    /** The text of a number without its spaces and its suffix. */
    static String checked(String text) {
        String number = text.trim();
        if (number.isEmpty()) throw new NumberFormatException("empty String");
        if ("dDfF".indexOf(number.charAt(number.length() - 1)) >= 0) number = number.substring(0, number.length() - 1);
        if (number.equals("NaN") || !isNaN(Machine.parseDouble(number))) return number;
        throw new NumberFormatException("For input string: \"" + text + "\"");
    }

    /** Takes the magnitude in the form 1.25e-3. */
    static String arrange(double x, String text) {
        String sign = compare(x, 0) < 0 ? "-" : "";
        if (!isFinite(x)) return isNaN(x) ? "NaN" : sign + "Infinity";
        int mark = text.indexOf('e'), exponent = Integer.parseInt(text.substring(mark + 1));
        if (exponent < -3 || exponent >= 7) return sign + text.replace('e', 'E');
        StringBuilder out = new StringBuilder("0".repeat(Math.max(0, -exponent)));
        int point = Math.max(exponent, 0) + 1;
        out.append(text.charAt(0)).append(text.substring(2, mark)).append("0".repeat(point));
        while (out.length() > point + 1 && out.charAt(out.length() - 1) == '0') out.setLength(out.length() - 1);
        return sign + out.insert(point, '.');
    }
}
