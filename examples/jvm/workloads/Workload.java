import java.util.function.LongSupplier;

/** Runs a workload until it is steady. Prints its checksum, and the nanoseconds of its quickest round. */
final class Workload {
    static void measure(String[] args, LongSupplier round) {
        long checksum = 0, best = Long.MAX_VALUE;
        for (int left = args.length > 0 ? Integer.parseInt(args[0]) : 30; left > 0; left--) {
            long start = System.nanoTime();
            checksum = 31 * checksum + round.getAsLong();
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.println(checksum + " " + best);
    }
}
