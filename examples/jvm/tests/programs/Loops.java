/** Loops that are entered while they run, at any depth. */
public class Loops {
    static final int[] TABLE = new int[64];

    static {
        for (int i = 0; i < 30_000; i++) TABLE[i & 63] += i * TABLE[i + 1 & 63] + 1;
    }

    static long nests() {
        long sum = 0;
        String text = "";
        for (int i = 0; i < 6; i++) {
            float scale = i;
            int j = 0;
            outer:
            while (j < 5) {
                j++;
                int k = 0;
                if (j != 3) {
                    while (true) {
                        if (++k > 1500) continue outer;
                        if (k == 1400 && j == 4) break;
                        sum += k * scale + TABLE[k & 63];
                    }
                }
                text += j;
            }
        }
        return sum + text.hashCode();
    }

    /** The loop leaves early, so a guard on its whole range would fail. */
    static int find(int[] array, int sought, int limit) {
        for (int i = 0; i < limit; i++) if (array[i] == sought) return i;
        return -1;
    }

    static long edges(int[] array, int from, int to, int step) {
        long sum = 0;
        try {
            for (int i = from; i <= to; i += 3) sum += array[i - from];
            for (int i = array.length - 1; i >= step; i--) sum += array[i] = array[i - 1] + step;
        } catch (ArrayIndexOutOfBoundsException exception) {
            sum ^= exception.getMessage().hashCode();
        }
        return sum;
    }

    static int retries() {
        for (int turn = 0, sum = 0; ; turn++) {
            try {
                sum += TABLE[turn % 70] / (turn % 11);
                if (turn > 15_000) return sum;
            } catch (ArithmeticException exception) {
                sum++;
            } catch (RuntimeException exception) {
                sum *= 3;
            }
        }
    }

    public static void main(String[] args) {
        System.out.println(nests() + " " + retries());
        long sum = 0;
        int[] array = new int[20];
        for (int i = 0; i < 2500; i++) {
            sum += find(TABLE, TABLE[i % 9], i < 1500 ? 64 : 1000);
            int from = i < 2000 ? i : Integer.MAX_VALUE - 10;
            sum += edges(array, from, from + 10, i < 1500 ? 1 : i % 2);
        }
        System.out.println(sum + " " + java.util.Arrays.hashCode(array));
    }
}
