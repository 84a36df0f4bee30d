import java.util.*;
import java.util.function.*;

/** Interfaces, enums, records, lambdas, switches, initializers and `finally`. */
public class Language {
    static final StringBuilder LOG = new StringBuilder();

    static int log(String text) { return LOG.append(text).append(' ').length(); }

    interface Named {
        int LOADED = log("Named");

        default String name() { return "named"; }
    }

    interface Loud extends Named {
        default String name() { return shout(Named.super.name()); }
        private String shout(String text) { return text.toUpperCase(); }
    }

    static abstract class Base implements Named {
        static { log("Base"); }
        private int secret() { return 1; }
        int reveal() { return secret(); }
    }

    static class Quiet extends Base {
        static { log("Quiet"); }
        int secret() { return 2; }
    }

    static class Noisy extends Quiet implements Loud, Cloneable {
        int[] data = {1};

        int reveal() { return 10 + super.reveal(); }

        Noisy copy() throws CloneNotSupportedException { return (Noisy) clone(); }
    }

    static class Broken {
        static int value = 1 / (LOG.length() * 0);
    }

    enum Operator implements IntBinaryOperator {
        PLUS { public int applyAsInt(int x, int y) { return x + y; } },
        TIMES { public int applyAsInt(int x, int y) { return x * y; } },
        FIRST;

        public int applyAsInt(int x, int y) { return x; }
    }

    record Point(int x, double y, String label, char mark, long big, boolean flag, byte small) {}

    record Resource(String name, boolean fails) implements AutoCloseable {
        public void close() {
            log(name);
            if (fails) throw new IllegalStateException(name);
        }
    }

    int bias = 3;

    static int classify(int number, String word, Operator operator) {
        int sum = switch (number) { case 0, 1 -> 5; case 2 -> 6; case 4 -> 9; default -> -1; };
        switch (number * 1000) {
            case -1000: sum += 3;
            case 3000: sum *= 2; break;
            case Integer.MAX_VALUE: return 0;
        }
        sum += switch (word) { case "Aa" -> 100; case "BB" -> 200; default -> 300; };
        return sum + switch (operator) { case PLUS -> 1; case TIMES -> 2; case FIRST -> 3; };
    }

    static int finish(int way) {
        outer:
        for (int i = 0; i < 3; i++) {
            for (int j = 0; ; j++) {
                try {
                    if (j == way) continue outer;
                    if (i + j == 4) break outer;
                    if (way == 7 && j == 2) return j;
                    if (way == 8) throw new Error();
                } catch (Error error) {
                    way = 1;
                } finally {
                    log("" + i + j);
                }
            }
        }
        return -way;
    }

    static String resources(boolean fails) {
        try (Resource first = new Resource("a", fails); Resource second = new Resource("b", false)) {
            throw new UnsupportedOperationException("body", new Error("cause"));
        } catch (IllegalArgumentException | UnsupportedOperationException exception) {
            return exception + " " + exception.getCause() + Arrays.toString(exception.getSuppressed());
        }
    }

    String lambdas(int i) {
        long wide = i * 1000L;
        double real = i / 4.0;
        Supplier<String> captured = () -> i + ":" + wide + ":" + real + ":" + bias;
        Function<Integer, Integer> twice = x -> 2 * x;
        Function<Integer, Long> widened = Long::valueOf;
        ToLongFunction<String> length = String::length;
        IntFunction<int[]> arrays = int[]::new;
        Function<String, StringBuilder> builders = StringBuilder::new;
        BinaryOperator<Integer> larger = Math::max;
        IntToDoubleFunction root = Math::sqrt;
        Consumer<String> ignoring = Language::log;
        Runnable marked = (Runnable & Cloneable) () -> bias++;
        Predicate<String> isKnown = List.of("1", "2")::contains;
        ignoring.accept("x");
        marked.run();
        return captured.get() + twice.andThen(twice).apply(i) + widened.apply(i) + length.applyAsLong("" + i)
                + arrays.apply(i % 4).length + builders.apply("ab").reverse() + larger.apply(i, 50)
                + root.applyAsDouble(i) + (marked instanceof Cloneable) + isKnown.negate().test("" + i % 4);
    }

    static String types(Object it) {
        return (it instanceof Object[]) + " " + (it instanceof Comparable[]) + " " + (it instanceof Named[][]) + " "
                + (it instanceof int[]) + " " + (it instanceof Cloneable) + " " + (it instanceof Loud) + " "
                + (it == null ? null : it.getClass().getName() + " " + it.getClass().getSimpleName());
    }

    static String round(int i, Language self) throws Exception {
        Base base = i % 3 == 0 ? new Quiet() : new Noisy().copy();
        Operator operator = Operator.values()[i % 3];
        Point point = new Point(i, 0.5, i % 2 == 0 ? null : "p", 'c', -1L << 40, true, (byte) -i);
        Point even = new Point(i & ~1, 0.5, null, 'c', -1L << 40, true, (byte) -i);
        Object[] things = {new String[0], new int[1][], new Noisy[1][2], new int[0], base, null, operator};
        Integer box = i, again = i;
        return base.name() + base.reveal() + operator + Operator.valueOf(operator.name()).applyAsInt(i, 3) + " "
                + classify(i % 7 - 1, i % 4 == 0 ? "Aa" : i % 4 == 1 ? "BB" : "c", operator) + " " + finish(i % 9) + " "
                + point + point.hashCode() + point.equals(even) + point.equals(base) + " " + resources(i % 2 == 0) + " "
                + self.lambdas(i) + " " + types(things[i % 7]) + " " + (box == again) + '\1' + "\2" + 1.5f;
    }

    public static void main(String[] args) throws Exception {
        System.out.println(Arrays.toString(args));
        for (int i = 0; i < 3; i++) {
            try {
                System.out.println(Broken.value);
            } catch (ExceptionInInitializerError error) {
                System.out.println(error + " " + error.getCause());
            } catch (NoClassDefFoundError error) {
                System.out.println(error);
            }
        }
        Language self = new Language();
        for (int i = 0; i < 300; i++) {
            System.out.println(round(i, self) + " " + LOG);
            LOG.setLength(0);
        }
    }
}
