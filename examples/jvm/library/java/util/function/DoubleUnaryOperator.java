package java.util.function;

public interface DoubleUnaryOperator {
    double applyAsDouble(double value);

    default DoubleUnaryOperator andThen(DoubleUnaryOperator next) { return x -> next.applyAsDouble(applyAsDouble(x)); }
    default DoubleUnaryOperator compose(DoubleUnaryOperator first) { return first.andThen(this); }
    static DoubleUnaryOperator identity() { return x -> x; }
}
