package java.util;

/** The generator that the Java documentation specifies, so a seed gives the same numbers. */
public class Random {
    private static final long MULTIPLIER = 0x5deece66dL, MASK = (1L << 48) - 1;
    private long state;

    public Random() { this(System.nanoTime() ^ System.currentTimeMillis()); }
    public Random(long seed) { setSeed(seed); }

    public void setSeed(long seed) { state = (seed ^ MULTIPLIER) & MASK; }
    protected int next(int bits) { return (int) ((state = state * MULTIPLIER + 11 & MASK) >>> 48 - bits); }
    public int nextInt() { return next(32); }
    public long nextLong() { return ((long) next(32) << 32) + next(32); }
    public boolean nextBoolean() { return next(1) != 0; }
    public float nextFloat() { return next(24) * 0x1p-24f; }
    public double nextDouble() { return (((long) next(26) << 27) + next(27)) * 0x1p-53; }

    public int nextInt(int bound) {
        if (bound <= 0) throw new IllegalArgumentException("bound must be positive");
        if (Integer.bitCount(bound) == 1) return (int) ((long) bound * next(31) >> 31);
        while (true) {
            int drawn = next(31), rest = drawn % bound;
            if (drawn - rest + (bound - 1) >= 0) return rest;
        }
    }
}
