package java.util.function;

public interface DoublePredicate {
    boolean test(double value);

    default DoublePredicate and(DoublePredicate other) { return x -> test(x) && other.test(x); }
    default DoublePredicate or(DoublePredicate other) { return x -> test(x) || other.test(x); }
    default DoublePredicate negate() { return x -> !test(x); }
}
