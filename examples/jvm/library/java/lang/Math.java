package java.lang;

public final class Math {
    public static final double PI = 3.141592653589793, E = 2.718281828459045;
    private static java.util.Random random;

    public static native double sqrt(double x);
    public static native double floor(double x);
    public static native double ceil(double x);
    public static native double rint(double x);
    public static native double sin(double x);
    public static native double cos(double x);
    public static native double tan(double x);
    public static native double asin(double x);
    public static native double acos(double x);
    public static native double atan(double x);
    public static native double sinh(double x);
    public static native double cosh(double x);
    public static native double tanh(double x);
    public static native double exp(double x);
    public static native double expm1(double x);
    public static native double log(double x);
    public static native double log10(double x);
    public static native double log1p(double x);
    public static native double cbrt(double x);
    public static native double atan2(double y, double x);
    public static native double hypot(double x, double y);
    private static native double power(double x, double y);

    public static int abs(int x) { return x < 0 ? -x : x; }
    public static int min(int x, int y) { return x <= y ? x : y; }
    public static int max(int x, int y) { return x >= y ? x : y; }
    public static int floorDiv(int x, int y) { return x / y - ((x ^ y) < 0 && x % y != 0 ? 1 : 0); }
    public static int floorMod(int x, int y) { return x - floorDiv(x, y) * y; }
    public static int addExact(int x, int y) { return toIntExact((long) x + y); }
    public static int subtractExact(int x, int y) { return toIntExact((long) x - y); }
    public static int multiplyExact(int x, int y) { return toIntExact((long) x * y); }

    public static long abs(long x) { return x < 0 ? -x : x; }
    public static long min(long x, long y) { return x <= y ? x : y; }
    public static long max(long x, long y) { return x >= y ? x : y; }
    public static long floorDiv(long x, long y) { return x / y - ((x ^ y) < 0 && x % y != 0 ? 1 : 0); }
    public static long floorMod(long x, long y) { return x - floorDiv(x, y) * y; }
    public static long floorDiv(long x, int y) { return floorDiv(x, (long) y); }
    public static int floorMod(long x, int y) { return (int) floorMod(x, (long) y); }
    public static long addExact(long x, long y) { return exact(x + y, ((x ^ x + y) & (y ^ x + y)) >= 0, "long"); }
    public static long subtractExact(long x, long y) { return exact(x - y, ((x ^ y) & (x ^ x - y)) >= 0, "long"); }
    public static long multiplyExact(long x, int y) { return multiplyExact(x, (long) y); }
    public static int toIntExact(long x) { return (int) exact(x, x == (int) x, "integer"); }

    public static long multiplyExact(long x, long y) {
        return exact(x * y, y == -1 ? x != Long.MIN_VALUE : y == 0 || x * y / y == x, "long");
    }

    private static long exact(long result, boolean isExact, String type) {
        if (!isExact) throw new ArithmeticException(type + " overflow");
        return result;
    }

    public static float abs(float x) { return Float.intBitsToFloat(Float.floatToRawIntBits(x) & Integer.MAX_VALUE); }
    public static float min(float x, float y) { return (float) min((double) x, y); }
    public static float max(float x, float y) { return (float) max((double) x, y); }
    public static float signum(float x) { return (float) signum((double) x); }
    public static int round(float x) { return (int) floor(x + 0.5); }

    public static double abs(double x) { return copySign(x, 1); }
    public static double min(double x, double y) { return x < y || x != x || x == y && 1 / x < 0 ? x : y; }
    public static double max(double x, double y) { return x > y || x != x || x == y && 1 / x > 0 ? x : y; }
    public static double signum(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
    public static long round(double x) { return (long) (x - floor(x) >= 0.5 ? floor(x) + 1 : floor(x)); }
    public static double toRadians(double degrees) { return degrees * (PI / 180); }
    public static double toDegrees(double radians) { return radians * (180 / PI); }
    public static double random() { return (random == null ? random = new java.util.Random() : random).nextDouble(); }

    public static double pow(double x, double y) {
        return y == 2 ? x * x : abs(x) == 1 && !Double.isFinite(y) ? Double.NaN : power(x, y);
    }

    public static double copySign(double x, double sign) {
        long magnitude = Double.doubleToRawLongBits(x) & Long.MAX_VALUE;
        return Double.longBitsToDouble(magnitude | Double.doubleToRawLongBits(sign) & Long.MIN_VALUE);
    }
}
