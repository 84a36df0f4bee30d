/** Allocation: many short-lived binary trees beside a long-lived one. */
public class Trees {
    record Node(Node left, Node right) {
        static Node of(int depth) { return depth == 0 ? new Node(null, null) : new Node(of(depth - 1), of(depth - 1)); }

        int count() { return left == null ? 1 : 1 + left.count() + right.count(); }
    }

    public static void main(String[] args) {
        Node kept = Node.of(18);
        Workload.measure(args, () -> {
            long sum = 0;
            for (int depth = 4; depth <= 16; depth += 4) {
                for (int i = 0; i < 1 << 19 - depth; i++) sum += Node.of(depth).count();
            }
            return sum + kept.count();
        });
    }
}
