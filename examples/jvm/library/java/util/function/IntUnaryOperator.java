package java.util.function;

public interface IntUnaryOperator {
    int applyAsInt(int value);

    default IntUnaryOperator andThen(IntUnaryOperator next) { return x -> next.applyAsInt(applyAsInt(x)); }
    default IntUnaryOperator compose(IntUnaryOperator first) { return first.andThen(this); }
    static IntUnaryOperator identity() { return x -> x; }
}
