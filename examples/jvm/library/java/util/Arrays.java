package java.util;

import java.util.function.*;

/** Java has no generics over primitives, so most methods come once for each type. */
public final class Arrays {
    public static <T> List<T> asList(T... array) { return new FixedList<>(array, true); }
    public static void sort(Object[] a) { sort(a, 0, a.length, null); }
    public static void sort(Object[] a, int from, int to) { sort(a, from, to, null); }
    public static <T> void sort(T[] a, Comparator<? super T> order) { sort(a, 0, a.length, order); }

    public static <T> void sort(T[] a, int from, int to, Comparator<? super T> order) {
        checkRange(from, to, a.length);
        if (order == null) order = (x, y) -> ((Comparable<T>) x).compareTo(y);
        mergeSort(a, from, to, order, Machine.newArrayLike(a, (to - from) / 2));
    }

    private static <T> void mergeSort(T[] a, int from, int to, Comparator<? super T> order, T[] spare) {
        if (to - from < 8) {
            for (int i = from + 1, j; i < to; i++) {
                T next = a[i];
                for (j = i; j > from && order.compare(a[j - 1], next) > 0; j--) a[j] = a[j - 1];
                a[j] = next;
            }
            return;
        }
        int count = (to - from) / 2, right = from + count;
        mergeSort(a, from, right, order, spare);
        mergeSort(a, right, to, order, spare);
        if (order.compare(a[right - 1], a[right]) <= 0) return;
        System.arraycopy(a, from, spare, 0, count);
        for (int left = 0; left < count; ) {
            a[from++] = right < to && order.compare(spare[left], a[right]) > 0 ? a[right++] : spare[left++];
        }
    }

    public static String deepToString(Object[] a) {
        return a == null ? "null" : join(a.length, i -> {
            if (a[i] instanceof Object[] inner) return deepToString(inner);
            if (a[i] instanceof boolean[] inner) return toString(inner);
            if (a[i] instanceof byte[] inner) return toString(inner);
            if (a[i] instanceof char[] inner) return toString(inner);
            if (a[i] instanceof short[] inner) return toString(inner);
            if (a[i] instanceof int[] inner) return toString(inner);
            if (a[i] instanceof long[] inner) return toString(inner);
            if (a[i] instanceof float[] inner) return toString(inner);
            if (a[i] instanceof double[] inner) return toString(inner);
            return a[i];
        });
    }

    private static String join(int length, IntFunction<Object> element) {
        StringBuilder out = new StringBuilder("[");
        for (int i = 0; i < length; i++) out.append(i == 0 ? "" : ", ").append(element.apply(i));
        return out.append(']').toString();
    }

    private static int hash(int length, IntUnaryOperator element) {
        int hash = 1;
        for (int i = 0; i < length; i++) hash = 31 * hash + element.applyAsInt(i);
        return hash;
    }

    private static int search(int low, int end, IntUnaryOperator order) {
        for (int high = end - 1; low <= high; ) {
            int middle = low + high >>> 1, side = order.applyAsInt(middle);
            if (side == 0) return middle;
            if (side < 0) low = middle + 1;
            else high = middle - 1;
        }
        return ~low;
    }

    private static <A> A copy(A source, int length, int from, A target, int count) {
        System.arraycopy(source, from, target, 0, Math.min(count, length - from));
        return target;
    }

    private static int span(int from, int to) {
        if (from > to) throw new IllegalArgumentException(from + " > " + to);
        return to - from;
    }

    private static void checkRange(int from, int to, int length) {
        span(from, to);
        if (from < 0 || to > length) throw new ArrayIndexOutOfBoundsException(from < 0 ? from : to);
    }

    public static String toString(Object[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(Object[] a) { return a == null ? 0 : hash(a.length, i -> Objects.hashCode(a[i])); }
    public static void fill(Object[] a, Object value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static <T> T[] copyOf(T[] a, int n) { return copy(a, a.length, 0, Machine.newArrayLike(a, n), n); }

    public static <T> T[] copyOfRange(T[] a, int from, int to) {
        return copy(a, a.length, from, Machine.newArrayLike(a, span(from, to)), to - from);
    }

    public static void fill(Object[] a, int from, int to, Object value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(Object[] a, Object[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (!Objects.equals(a[i], b[i])) return false;
        return true;
    }

    public static int binarySearch(Object[] a, Object key) {
        return search(0, a.length, i -> ((Comparable<Object>) a[i]).compareTo(key));
    }

    public static <T> void setAll(T[] a, IntFunction<? extends T> f) {
        for (int i = 0; i < a.length; i++) a[i] = f.apply(i);
    }

    public static String toString(boolean[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(boolean[] a) { return a == null ? 0 : hash(a.length, i -> Boolean.hashCode(a[i])); }
    public static void fill(boolean[] a, boolean value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static boolean[] copyOf(boolean[] a, int n) { return copy(a, a.length, 0, new boolean[n], n); }

    public static boolean[] copyOfRange(boolean[] a, int from, int to) {
        return copy(a, a.length, from, new boolean[span(from, to)], to - from);
    }

    public static void fill(boolean[] a, int from, int to, boolean value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(boolean[] a, boolean[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (a[i] != b[i]) return false;
        return true;
    }

    public static String toString(byte[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(byte[] a) { return a == null ? 0 : hash(a.length, i -> Byte.hashCode(a[i])); }
    public static void fill(byte[] a, byte value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static byte[] copyOf(byte[] a, int n) { return copy(a, a.length, 0, new byte[n], n); }

    public static byte[] copyOfRange(byte[] a, int from, int to) {
        return copy(a, a.length, from, new byte[span(from, to)], to - from);
    }

    public static void fill(byte[] a, int from, int to, byte value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(byte[] a, byte[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (a[i] != b[i]) return false;
        return true;
    }

    public static String toString(char[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(char[] a) { return a == null ? 0 : hash(a.length, i -> Character.hashCode(a[i])); }
    public static void fill(char[] a, char value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static char[] copyOf(char[] a, int n) { return copy(a, a.length, 0, new char[n], n); }

    public static char[] copyOfRange(char[] a, int from, int to) {
        return copy(a, a.length, from, new char[span(from, to)], to - from);
    }

    public static void fill(char[] a, int from, int to, char value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(char[] a, char[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (a[i] != b[i]) return false;
        return true;
    }

    public static int binarySearch(char[] a, char key) {
        return search(0, a.length, i -> Character.compare(a[i], key));
    }

    public static void sort(char[] a) { sort(a, 0, a.length); }

    public static void sort(char[] a, int from, int to) {
        checkRange(from, to, a.length);
        while (to - from > 24) {
            char pivot = a[pivotPlace(from, to)];
            int i = from, j = to - 1;
            while (i <= j) {
                while (a[i] < pivot) i++;
                while (pivot < a[j]) j--;
                if (i > j) break;
                char first = a[i];
                a[i++] = a[j];
                a[j--] = first;
            }
            sort(a, from, j + 1);
            from = i;
        }
        for (int i = from + 1, j; i < to; i++) {
            char next = a[i];
            for (j = i; j > from && next < a[j - 1]; j--) a[j] = a[j - 1];
            a[j] = next;
        }
    }

    public static String toString(short[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(short[] a) { return a == null ? 0 : hash(a.length, i -> Short.hashCode(a[i])); }
    public static void fill(short[] a, short value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static short[] copyOf(short[] a, int n) { return copy(a, a.length, 0, new short[n], n); }

    public static short[] copyOfRange(short[] a, int from, int to) {
        return copy(a, a.length, from, new short[span(from, to)], to - from);
    }

    public static void fill(short[] a, int from, int to, short value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(short[] a, short[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (a[i] != b[i]) return false;
        return true;
    }

    public static String toString(int[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(int[] a) { return a == null ? 0 : hash(a.length, i -> Integer.hashCode(a[i])); }
    public static void fill(int[] a, int value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static int[] copyOf(int[] a, int n) { return copy(a, a.length, 0, new int[n], n); }

    public static int[] copyOfRange(int[] a, int from, int to) {
        return copy(a, a.length, from, new int[span(from, to)], to - from);
    }

    public static void fill(int[] a, int from, int to, int value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(int[] a, int[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (a[i] != b[i]) return false;
        return true;
    }

    public static int binarySearch(int[] a, int key) {
        return search(0, a.length, i -> Integer.compare(a[i], key));
    }

    public static void setAll(int[] a, IntUnaryOperator f) {
        for (int i = 0; i < a.length; i++) a[i] = f.applyAsInt(i);
    }

    public static void sort(int[] a) { sort(a, 0, a.length); }

    public static void sort(int[] a, int from, int to) {
        checkRange(from, to, a.length);
        while (to - from > 24) {
            int pivot = a[pivotPlace(from, to)];
            int i = from, j = to - 1;
            while (i <= j) {
                while (a[i] < pivot) i++;
                while (pivot < a[j]) j--;
                if (i > j) break;
                int first = a[i];
                a[i++] = a[j];
                a[j--] = first;
            }
            sort(a, from, j + 1);
            from = i;
        }
        for (int i = from + 1, j; i < to; i++) {
            int next = a[i];
            for (j = i; j > from && next < a[j - 1]; j--) a[j] = a[j - 1];
            a[j] = next;
        }
    }

    public static String toString(long[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(long[] a) { return a == null ? 0 : hash(a.length, i -> Long.hashCode(a[i])); }
    public static void fill(long[] a, long value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static long[] copyOf(long[] a, int n) { return copy(a, a.length, 0, new long[n], n); }

    public static long[] copyOfRange(long[] a, int from, int to) {
        return copy(a, a.length, from, new long[span(from, to)], to - from);
    }

    public static void fill(long[] a, int from, int to, long value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(long[] a, long[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (a[i] != b[i]) return false;
        return true;
    }

    public static int binarySearch(long[] a, long key) {
        return search(0, a.length, i -> Long.compare(a[i], key));
    }

    public static void setAll(long[] a, IntToLongFunction f) {
        for (int i = 0; i < a.length; i++) a[i] = f.applyAsLong(i);
    }

    public static void sort(long[] a) { sort(a, 0, a.length); }

    public static void sort(long[] a, int from, int to) {
        checkRange(from, to, a.length);
        while (to - from > 24) {
            long pivot = a[pivotPlace(from, to)];
            int i = from, j = to - 1;
            while (i <= j) {
                while (a[i] < pivot) i++;
                while (pivot < a[j]) j--;
                if (i > j) break;
                long first = a[i];
                a[i++] = a[j];
                a[j--] = first;
            }
            sort(a, from, j + 1);
            from = i;
        }
        for (int i = from + 1, j; i < to; i++) {
            long next = a[i];
            for (j = i; j > from && next < a[j - 1]; j--) a[j] = a[j - 1];
            a[j] = next;
        }
    }

    public static String toString(float[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(float[] a) { return a == null ? 0 : hash(a.length, i -> Float.hashCode(a[i])); }
    public static void fill(float[] a, float value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static float[] copyOf(float[] a, int n) { return copy(a, a.length, 0, new float[n], n); }

    public static float[] copyOfRange(float[] a, int from, int to) {
        return copy(a, a.length, from, new float[span(from, to)], to - from);
    }

    public static void fill(float[] a, int from, int to, float value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(float[] a, float[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (Float.compare(a[i], b[i]) != 0) return false;
        return true;
    }

    public static String toString(double[] a) { return a == null ? "null" : join(a.length, i -> a[i]); }
    public static int hashCode(double[] a) { return a == null ? 0 : hash(a.length, i -> Double.hashCode(a[i])); }
    public static void fill(double[] a, double value) { for (int i = 0; i < a.length; i++) a[i] = value; }
    public static double[] copyOf(double[] a, int n) { return copy(a, a.length, 0, new double[n], n); }

    public static double[] copyOfRange(double[] a, int from, int to) {
        return copy(a, a.length, from, new double[span(from, to)], to - from);
    }

    public static void fill(double[] a, int from, int to, double value) {
        checkRange(from, to, a.length);
        for (int i = from; i < to; i++) a[i] = value;
    }

    public static boolean equals(double[] a, double[] b) {
        if (a == b || a == null || b == null || a.length != b.length) return a == b;
        for (int i = 0; i < a.length; i++) if (Double.compare(a[i], b[i]) != 0) return false;
        return true;
    }

    public static int binarySearch(double[] a, double key) {
        return search(0, a.length, i -> Double.compare(a[i], key));
    }

    public static void setAll(double[] a, IntToDoubleFunction f) {
        for (int i = 0; i < a.length; i++) a[i] = f.applyAsDouble(i);
    }

    public static void sort(double[] a) { sort(a, 0, a.length); }

    public static void sort(double[] a, int from, int to) {
        checkRange(from, to, a.length);
        while (to - from > 24) {
            double pivot = a[pivotPlace(from, to)];
            int i = from, j = to - 1;
            while (i <= j) {
                while (Double.compare(a[i], pivot) < 0) i++;
                while (Double.compare(pivot, a[j]) < 0) j--;
                if (i > j) break;
                double first = a[i];
                a[i++] = a[j];
                a[j--] = first;
            }
            sort(a, from, j + 1);
            from = i;
        }
        for (int i = from + 1, j; i < to; i++) {
            double next = a[i];
            for (j = i; j > from && Double.compare(next, a[j - 1]) < 0; j--) a[j] = a[j - 1];
            a[j] = next;
        }
    }

    /** Scattered, so that no common pattern makes sorting slow. */
    private static int pivotPlace(int from, int to) {
        return from + (int) (((from * 0x9e3779b1 ^ to * 0x85ebca6b) & 0xffffffffL) * (to - from) >>> 32);
    }
}
