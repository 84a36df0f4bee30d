package java.lang;

import java.io.PrintStream;

public final class System {
    public static final PrintStream out = new PrintStream(false);
    public static final PrintStream err = new PrintStream(true);

    public static native void exit(int status);
    public static native long nanoTime();
    public static native long currentTimeMillis();
    public static int identityHashCode(Object object) { return object == null ? 0 : Machine.identityHash(object); }
    public static String lineSeparator() { return "\n"; }
    /** This is a hint, which the collector doesn't need. */
    public static void gc() {}

    public static void arraycopy(Object from, int start, Object to, int place, int count) {
        if (from == null || to == null) throw new NullPointerException();
        if (!Machine.copyElements(from, start, to, place, count)) copyChecking(from, start, to, place, count);
    }

    private static void copyChecking(Object from, int start, Object to, int place, int count) {
        if (from instanceof Object[] source && to instanceof Object[] target) {
            if ((start | place | count) >= 0 && count <= source.length - start && count <= target.length - place) {
                for (int i = 0; i < count; i++) target[place + i] = source[start + i];
                return;
            }
        } else if (from.getClass() != to.getClass() || !from.getClass().isArray()) {
            throw new ArrayStoreException("arraycopy: type mismatch");
        }
        throw new ArrayIndexOutOfBoundsException("arraycopy: range out of bounds");
    }
}
