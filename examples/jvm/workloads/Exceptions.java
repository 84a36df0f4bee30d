/** Exceptions, caught nearby and through recursion. They have no stack traces, since this machine takes none. */
public class Exceptions {
    static final class Failure extends RuntimeException {
        final int code;

        Failure(int code) {
            super(null, null, false, false);
            this.code = code;
        }
    }

    static int cleanups;

    static int validate(int value) {
        if (value % 16 == 0) throw new Failure(value);
        return value / 3;
    }

    static int descend(int depth, int value) {
        if (depth == 0) return validate(value);
        try {
            return descend(depth - 1, value) + 1;
        } finally {
            cleanups++;
        }
    }

    public static void main(String[] args) {
        Workload.measure(args, () -> {
            long sum = 0;
            for (int i = 0; i < 300_000; i++) {
                try {
                    sum += validate(i + 1);
                    sum += descend(i % 11, i);
                } catch (Failure failure) {
                    sum -= failure.code;
                }
            }
            return sum + cleanups;
        });
    }
}
