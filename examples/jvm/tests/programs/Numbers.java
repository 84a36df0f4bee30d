/** Every operation on every primitive, at the edges of its range. */
public class Numbers {
    static final int[] INTS = {0, 1, -1, 2, 31, 32, 33, -7, 255, 65536, -32769, Integer.MIN_VALUE, Integer.MAX_VALUE};
    static final long[] LONGS = {0, 1, -1, 63, 64, -9, 1L << 32, (1L << 53) + 1, 0x7fffffbfffffffffL, Long.MIN_VALUE, Long.MAX_VALUE};
    static final double[] REALS = {
        0, -0.0, 1, -1.5, 2.5, 0.1, 0.49999999999999994, 3e9, -3e9, 1e19, 1e-310, 1e300, 0d / 0, 1d / 0, -1d / 0,
    };
    static long hash;
    static byte aByte;
    static short aShort;
    static char aChar;
    boolean flag;
    float single;

    static void mix(long... values) { for (long value : values) hash = hash * 1_000_003 + value ^ hash >>> 29; }
    static void mix(double... values) { for (double value : values) mix(Double.doubleToLongBits(value)); }
    static void mix(boolean... values) { for (boolean value : values) mix(value ? 1L : 0L); }

    static void ints(int x, int y) {
        mix(new long[] {x + y, x - y, x * y, -x, x & y, x | y, x ^ y, x << y, x >> y, x >>> y, x / 7, x % -8, x / -1});
        if (y != 0) mix(new long[] {x / y, x % y, Math.floorDiv(x, y), Math.floorMod(x, y), Integer.divideUnsigned(x, y)});
        mix(new long[] {aByte += x, aShort -= x, aChar *= x | 1, aChar += y, (byte) x, (short) x, (char) x, Math.abs(x)});
        mix(new long[] {Integer.bitCount(x), Integer.reverse(x), Integer.highestOneBit(x), Integer.rotateLeft(x, y)});
        mix(new long[] {Integer.numberOfLeadingZeros(x), Integer.numberOfTrailingZeros(x), Integer.reverseBytes(x)});
        mix(x < y, x <= y, x == y, x != y, x >= y, x > y);
        mix((float) x, (double) x);
    }

    static void longs(long x, long y) {
        mix(x + y, x - y, x * y, -x, x & y, x | y, x ^ y, x << y, x >> y, x >>> y, (int) x, x / 10, x % 10, Long.reverse(x));
        if (y != 0) mix(x / y, x % y, Math.floorMod(x, y), Long.divideUnsigned(x, y), Long.remainderUnsigned(x, y));
        mix(x < y, x <= y, x == y, x != y, x >= y, x > y);
        mix((float) x, (double) x);
        try {
            mix(Math.addExact(x, y), Math.subtractExact(x, y), Math.multiplyExact(x, y));
        } catch (ArithmeticException overflow) {
            mix(true);
        }
    }

    static void doubles(double x, double y) {
        mix(x + y, x - y, x * y, x / y, x % y, -x, (float) x, Math.sqrt(x), Math.floor(x), Math.ceil(x), Math.rint(x));
        mix(Math.min(x, y), Math.max(x, y), Math.abs(x), Math.signum(x));
        mix((int) x, (long) x, (char) x, Math.round(x), Double.compare(x, y));
        mix(x < y, x <= y, x == y, x != y, x >= y, x > y, !(x < y), !(x >= y));
    }

    static void floats(float x, float y) {
        mix(x + y, x - y, x * y, x / y, x % y, -x, Math.min(x, y), Math.max(x, y), Math.abs(x));
        mix((int) x, (long) x, Math.round(x), Float.compare(x, y));
        mix(x < y, x <= y, x == y, x != y, x >= y, x > y, !(x > y));
    }

    /** More arguments than there are registers for. */
    static double many(int a, double b, long c, float d, byte e, double f, Object g, int h, double i, long j, double k,
            double l, float m, double n, double o, int p, char q) {
        if (a > 0) return many(a - 1, o, j, m, e, b, g, p, f, c, i, k, d, l, n, h, q) + 1;
        return b + c + d + e + f + g.hashCode() + h + i + j + k + l + m + n + o + p + q;
    }

    static void shuffles(int i) {
        long[] longs = {i, 2};
        int[] ints = {i};
        byte[] bytes = {(byte) i};
        short[] shorts = {(short) -i};
        boolean[] flags = {i % 3 == 0};
        Numbers it = new Numbers();
        mix(longs[0]++ + (longs[1] += ints[0]--) + (ints[0] = --bytes[0]) + (shorts[0] >>>= 1), longs[0], longs[1]);
        mix(it.flag ^= flags[0] |= i % 2 == 0);
        mix(it.single++ + (it.single *= i));
    }

    public static void main(String[] args) {
        for (int round = 0; round < 6; round++) {
            for (int x : INTS) for (int y : INTS) ints(x, y);
            for (long x : LONGS) for (long y : LONGS) longs(x, y);
            for (double x : REALS) for (double y : REALS) doubles(x, y);
            for (double x : REALS) for (double y : REALS) floats((float) x, (float) y);
            for (int i = 0; i < 200; i++) {
                shuffles(i);
                mix(many(i % 5, 1, 2, 3, (byte) -4, 5, "6", 7, 8, 9, 10, 11, 12, 13, i, 15, 'q'));
            }
            System.out.println(hash);
        }
    }
}
