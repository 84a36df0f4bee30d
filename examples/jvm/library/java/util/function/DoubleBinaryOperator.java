package java.util.function;

public interface DoubleBinaryOperator {
    double applyAsDouble(double first, double second);
}
