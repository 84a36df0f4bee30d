import java.util.Arrays;

/** Array loops: a sieve, a product of matrices, and an edit distance. */
public class ArrayLoops {
    static int sieve(boolean[] isComposite) {
        Arrays.fill(isComposite, false);
        int count = 0;
        for (int i = 2; i < isComposite.length; i++) {
            if (isComposite[i]) continue;
            count++;
            for (int j = 2 * i; j < isComposite.length; j += i) isComposite[j] = true;
        }
        return count;
    }

    static int[][] square(int[][] a) {
        int n = a.length;
        int[][] product = new int[n][n];
        for (int i = 0; i < n; i++) {
            for (int k = 0; k < n; k++) {
                for (int j = 0; j < n; j++) product[i][j] += a[i][k] * a[k][j];
            }
        }
        return product;
    }

    static int distance(int[] x, int[] y) {
        int[] above = new int[y.length + 1], row = new int[y.length + 1];
        for (int j = 0; j <= y.length; j++) above[j] = j;
        for (int i = 1; i <= x.length; i++) {
            row[0] = i;
            for (int j = 1; j <= y.length; j++) {
                int replaced = above[j - 1] + (x[i - 1] == y[j - 1] ? 0 : 1);
                row[j] = Math.min(replaced, Math.min(above[j], row[j - 1]) + 1);
            }
            int[] spare = above;
            above = row;
            row = spare;
        }
        return above[y.length];
    }

    public static void main(String[] args) {
        boolean[] flags = new boolean[2_000_000];
        int[][] matrix = new int[250][250];
        int[] x = new int[2000], y = new int[2000];
        for (int[] row : matrix) Arrays.setAll(row, i -> i * i % 17);
        Arrays.setAll(x, i -> i * i % 23 % 4);
        Arrays.setAll(y, i -> i * i % 29 % 4);
        Workload.measure(args, () -> sieve(flags) + square(matrix)[7][9] + distance(x, y));
    }
}
