package java.util;

import java.util.function.*;

public interface Comparator<T> {
    int compare(T x, T y);

    static <T extends Comparable<? super T>> Comparator<T> naturalOrder() { return (x, y) -> x.compareTo(y); }
    static <T extends Comparable<? super T>> Comparator<T> reverseOrder() { return (x, y) -> y.compareTo(x); }
    default Comparator<T> reversed() { return (x, y) -> compare(y, x); }

    default Comparator<T> thenComparing(Comparator<? super T> next) {
        return (x, y) -> {
            int order = compare(x, y);
            return order != 0 ? order : next.compare(x, y);
        };
    }

    static <T, K> Comparator<T> comparing(Function<? super T, ? extends K> key, Comparator<? super K> order) {
        return (x, y) -> order.compare(key.apply(x), key.apply(y));
    }

    static <T, K extends Comparable<? super K>> Comparator<T> comparing(Function<? super T, ? extends K> key) {
        return (x, y) -> key.apply(x).compareTo(key.apply(y));
    }

    default <K extends Comparable<? super K>> Comparator<T> thenComparing(Function<? super T, ? extends K> key) {
        return thenComparing(Comparator.<T, K>comparing(key));
    }

    static <T> Comparator<T> comparingInt(ToIntFunction<? super T> key) {
        return (x, y) -> Integer.compare(key.applyAsInt(x), key.applyAsInt(y));
    }

    default Comparator<T> thenComparingInt(ToIntFunction<? super T> key) {
        return thenComparing(comparingInt(key));
    }

    static <T> Comparator<T> comparingLong(ToLongFunction<? super T> key) {
        return (x, y) -> Long.compare(key.applyAsLong(x), key.applyAsLong(y));
    }

    default Comparator<T> thenComparingLong(ToLongFunction<? super T> key) {
        return thenComparing(comparingLong(key));
    }

    static <T> Comparator<T> comparingDouble(ToDoubleFunction<? super T> key) {
        return (x, y) -> Double.compare(key.applyAsDouble(x), key.applyAsDouble(y));
    }

    default Comparator<T> thenComparingDouble(ToDoubleFunction<? super T> key) {
        return thenComparing(comparingDouble(key));
    }
}
