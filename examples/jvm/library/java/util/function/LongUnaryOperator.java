package java.util.function;

public interface LongUnaryOperator {
    long applyAsLong(long value);

    default LongUnaryOperator andThen(LongUnaryOperator next) { return x -> next.applyAsLong(applyAsLong(x)); }
    default LongUnaryOperator compose(LongUnaryOperator first) { return first.andThen(this); }
    static LongUnaryOperator identity() { return x -> x; }
}
