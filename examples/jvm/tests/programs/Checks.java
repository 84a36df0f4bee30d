import java.util.function.IntUnaryOperator;

/** Each check first fails in code that has been compiled and inlined, and then goes on failing there. */
public class Checks {
    static class Node {
        int value = 7;
        Node next;

        int value() { return value; }
    }

    static final Node NODE = new Node();
    static int[] numbers = {1, 2, 3, 4};
    static int effects;

    static int read(Node node) { return node.value; }
    static int at(int[] array, int index) { return array[index]; }
    static int length(Object text) { return ((String) text).length(); }
    static int divide(int x, int y) { return x / y; }
    static long remainder(long x, long y) { return x % y; }
    static int put(Object[] array, Object element) { array[0] = element; return 1; }
    static int raise(RuntimeException exception) { throw exception; }

    static int sum(int[] array, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            effects++;
            sum += array[i];
        }
        return sum;
    }

    static int nested(int bad) {
        Node local = new Node();
        try {
            try {
                local.value += at(numbers, 4 * bad);
                return local.value;
            } catch (ArithmeticException wrong) {
                return -1;
            } finally {
                effects += local.value++;
            }
        } catch (IndexOutOfBoundsException expected) {
            return local.value + read(local.next);
        }
    }

    /** The action gets 1 if it should fail. */
    static void exercise(String name, IntUnaryOperator action) {
        long sum = 0;
        RuntimeException last = null;
        for (int i = 0; i < 3000; i++) {
            try {
                sum += action.applyAsInt(i > 1300 && i % 7 == 0 ? 1 : 0);
            } catch (RuntimeException exception) {
                sum = 3 * sum + i;
                last = exception;
            }
        }
        boolean isWordy = last instanceof NullPointerException || last instanceof ClassCastException;
        System.out.println(name + " " + sum + " " + effects + " " + (isWordy ? last.getClass().getName() : last));
    }

    public static void main(String[] args) {
        exercise("read", bad -> read(bad == 1 ? null : NODE));
        Node[] nodes = {NODE, null};
        exercise("read without a branch", bad -> read(nodes[bad]));
        exercise("write", bad -> nodes[bad].value = 9);
        exercise("call", bad -> nodes[bad].value());
        int[][] arrays = {numbers, null};
        exercise("length", bad -> arrays[bad].length);
        exercise("lock", bad -> { synchronized (nodes[bad]) { return at(numbers, 1); } });
        exercise("throw under a lock", bad -> { synchronized (NODE) { return at(numbers, 9 * bad); } });
        exercise("above", bad -> at(numbers, 3 + bad));
        exercise("below", bad -> at(numbers, -bad));
        exercise("loop", bad -> sum(numbers, 4 + bad));
        exercise("loop over null", bad -> sum(arrays[bad], 4));
        Object[] objects = {"text", 5};
        exercise("cast", bad -> length(objects[bad]));
        Integer[] boxes = {3, null};
        exercise("unbox", bad -> boxes[bad]);
        exercise("divide", bad -> divide(100, 1 - bad));
        exercise("remainder", bad -> (int) remainder(100, 7 - 7 * bad));
        exercise("store", bad -> put(new String[1], objects[bad]));
        exercise("size", bad -> new long[1 - 3 * bad].length);
        exercise("sizes", bad -> new long[2][1 - 3 * bad][].length);
        exercise("copy", bad -> { System.arraycopy(objects, bad, new String[1], 0, 1); return 0; }, "");
        exercise("nested", Checks::nested);
        RuntimeException[] exceptions = {new IllegalStateException(), null};
        exercise("throw null", bad -> {
            try {
                return raise(exceptions[bad]);
            } catch (IllegalStateException expected) {
                return 2;
            }
        });
    }

    /** Leaves out the message, which differs from the JDK's. */
    static void exercise(String name, IntUnaryOperator action, String message) {
        exercise(name, bad -> {
            try {
                return action.applyAsInt(bad);
            } catch (RuntimeException exception) {
                throw new IllegalStateException(exception.getClass().getName() + message);
            }
        });
    }
}
