import java.util.Random;

/** Virtual calls: an interpreter of random syntax trees, whose call sites see many classes. */
public class Expressions {
    interface Node {
        int evaluate(int[] variables);
    }

    record Constant(int value) implements Node {
        public int evaluate(int[] variables) { return value; }
    }

    record Variable(int index) implements Node {
        public int evaluate(int[] variables) { return variables[index]; }
    }

    record Assign(int index, Node value) implements Node {
        public int evaluate(int[] variables) { return variables[index] = value.evaluate(variables); }
    }

    record IfOdd(Node test, Node then, Node otherwise) implements Node {
        public int evaluate(int[] variables) { return (test.evaluate(variables) % 2 != 0 ? then : otherwise).evaluate(variables); }
    }

    static abstract class Binary implements Node {
        Node left, right;

        abstract int apply(int x, int y);

        public int evaluate(int[] variables) { return apply(left.evaluate(variables), right.evaluate(variables)); }
    }

    static Node generate(Random random, int depth) {
        if (depth == 0) return random.nextBoolean() ? new Constant(random.nextInt()) : new Variable(random.nextInt(8));
        int kind = random.nextInt(12);
        if (kind == 0) return new Assign(random.nextInt(8), generate(random, depth - 1));
        if (kind == 1) return new IfOdd(generate(random, 1), generate(random, depth - 1), generate(random, depth - 1));
        Binary node = switch (kind % 5) {
            case 0 -> new Binary() { int apply(int x, int y) { return x + y; } };
            case 1 -> new Binary() { int apply(int x, int y) { return x - y; } };
            case 2 -> new Binary() { int apply(int x, int y) { return x * y + 1; } };
            case 3 -> new Binary() { int apply(int x, int y) { return x ^ y; } };
            default -> new Binary() { int apply(int x, int y) { return Integer.rotateLeft(x, y); } };
        };
        node.left = generate(random, depth - 1);
        node.right = generate(random, depth - 1);
        return node;
    }

    public static void main(String[] args) {
        Node tree = generate(new Random(7), 8);
        Workload.measure(args, () -> {
            long sum = 0;
            int[] variables = new int[8];
            for (int i = 0; i < 20_000; i++) {
                variables[i % 8] = i;
                sum += tree.evaluate(variables);
            }
            return sum;
        });
    }
}
