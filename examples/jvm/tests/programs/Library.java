import java.util.*;

/** Strings, boxes, formats, arrays and collections. */
public class Library {
    static void show(Object... values) { System.out.println(Arrays.deepToString(values)); }

    static void attempt(Runnable action) {
        try {
            action.run();
        } catch (RuntimeException exception) {
            show(exception);
        }
    }

    public static void main(String[] args) {
        String text = " Grüße, wörld \ud83d\ude00 ";
        show(text.trim(), text.toUpperCase(), text.hashCode(), text.indexOf("ö"), text.lastIndexOf(' '), "\ud800\0é".hashCode());
        show(text.replace("r", "rr"), "ab".replace("", "-"), text.substring(2, 5), new StringBuilder(text).reverse());
        show("a".compareTo("ab"), ("a" + args.length).intern() == "a" + args.length, new String("b").intern() == "b");
        show(String.join("/", "x", "y"), new StringBuilder("hello").insert(1, 42).deleteCharAt(0).replace(2, 4, "…"));
        for (double x : new double[] {0, -0.0, 1, 100, 0.001, 9.5e-4, 1234567.125, 1e7, 0.1 + 0.2, 9.9999996, -0.05, 1e100, 0d / 0}) {
            show(x, (float) x, String.format("%f|%.0f|%10.3f|%-9.1f|%+,.2f|%08.2f|%e|%.1e", x, x, x, x, x, x, x, x));
        }
        show(Double.MIN_VALUE, Double.MAX_VALUE, Float.MIN_VALUE, Double.parseDouble(" 1e-3d"), Float.parseFloat("0.1"));
        for (long x : new long[] {0, -1, 1234567, Integer.MIN_VALUE, Long.MIN_VALUE, Long.MAX_VALUE}) {
            show(Long.parseLong("" + x), Long.toString(x, 36), Integer.toBinaryString((int) x), Long.hashCode(x));
            System.out.printf("%d %,d %5d %-5d| %05d %x %X %o %s%%%n", x, x, x, x, x, (int) x, x, (byte) x, x);
        }
        System.out.printf("%b %b %c %c %.2s %5s%n", null, true, 'x', 65, "abc", null);
        show(Character.isLetter('é'), Character.toUpperCase('é'), Character.digit('f', 16), Character.isWhitespace('\t'));
        show(Math.pow(2, 10), Math.pow(1, 0d / 0), Math.hypot(3, 4), Math.cbrt(27), Math.log10(1000), (float) Math.sin(1));
        attempt(() -> Integer.parseInt("2147483648"));
        attempt(() -> Integer.parseInt("-"));
        attempt(() -> Double.parseDouble("inf"));
        attempt(() -> "abc".substring(2, 1));
        attempt(() -> "abc".charAt(3));
        attempt(() -> Math.toIntExact(1L << 31));
        attempt(() -> Arrays.copyOf(new String[1], -1));
        attempt(() -> new ArrayList<String>().get(0));
        attempt(() -> List.of(1, 2).add(3));

        Random random = new Random(1);
        for (int length = 0; length < 400; length += 1 + length / 2) {
            int[] ints = new int[length];
            double[] reals = new double[length];
            String[] words = new String[length];
            Arrays.setAll(ints, i -> random.nextInt(50));
            Arrays.setAll(reals, i -> i % 9 == 0 ? -0.0 / (i % 2) : random.nextDouble() - 0.5);
            Arrays.setAll(words, i -> Long.toHexString(random.nextLong() >>> random.nextInt(64)));
            List<String> list = new ArrayList<>(Arrays.asList(words));
            Arrays.sort(ints);
            Arrays.sort(reals);
            Arrays.sort(words, Comparator.comparingInt(String::length).reversed());
            list.removeIf(word -> word.length() > 2);
            list.add(0, "x");
            list.sort(Comparator.comparing(String::length).thenComparing(Comparator.reverseOrder()));
            show(Arrays.hashCode(ints), Arrays.hashCode(reals), Arrays.hashCode(words), Arrays.binarySearch(ints, 20), list);
            System.arraycopy(ints, 0, ints, length / 2, length / 2);
            show(Arrays.copyOfRange(ints, length * 9 / 10, length + 1), Arrays.equals(reals, reals.clone()));
        }
    }
}
