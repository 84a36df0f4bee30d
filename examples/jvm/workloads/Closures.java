import java.util.Arrays;
import java.util.Comparator;
import java.util.function.*;

/** Closures: pipelines of boxed values, and sorting by composed comparators. */
public class Closures {
    interface Source<T> {
        void each(Consumer<T> sink);

        default <R> Source<R> map(Function<T, R> f) { return sink -> each(x -> sink.accept(f.apply(x))); }
        default Source<T> filter(Predicate<T> keeps) { return sink -> each(x -> { if (keeps.test(x)) sink.accept(x); }); }
    }

    record Item(int group, long weight) {}

    static Source<Integer> range(int end) {
        return sink -> { for (int i = 0; i < end; i++) sink.accept(i); };
    }

    static IntUnaryOperator adder(int amount) { return x -> x + amount; }

    public static void main(String[] args) {
        Item[] items = new Item[30_000];
        Arrays.setAll(items, i -> new Item(i * 7919 % 101, i * 2654435761L % 1_000_003));
        Workload.measure(args, () -> {
            long[] sum = {0};
            for (int i = 1; i <= 1000; i++) {
                int factor = i;
                range(1000).map(x -> x * factor).filter(x -> x % 3 != 0).map(x -> (long) x * x).each(x -> sum[0] += x);
            }
            for (int i = 0; i < 1_000_000; i++) sum[0] += adder(i).andThen(adder(3)).applyAsInt(i);
            Item[] sorted = items.clone();
            Arrays.sort(sorted, Comparator.comparingInt(Item::group).thenComparingLong(Item::weight));
            return sum[0] + sorted[1234].weight();
        });
    }
}
