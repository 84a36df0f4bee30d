/** Strings: building words, and counting them in a chained hash table. */
public class Words {
    static final class Entry {
        final Object key;
        final Entry next;
        int count;

        Entry(Object key, Entry next) {
            this.key = key;
            this.next = next;
        }
    }

    static int count(Entry[] table, Object key) {
        int bucket = (key.hashCode() & Integer.MAX_VALUE) % table.length;
        Entry entry = table[bucket];
        while (entry != null && !entry.key.equals(key)) entry = entry.next;
        if (entry == null) entry = table[bucket] = new Entry(key, table[bucket]);
        return ++entry.count;
    }

    public static void main(String[] args) {
        Workload.measure(args, () -> {
            Entry[] table = new Entry[8191];
            long sum = 0;
            for (int i = 0; i < 300_000; i++) {
                StringBuilder word = new StringBuilder();
                for (int rest = i * 31 % 4999; rest > 0; rest /= 7) word.append((char) ('a' + rest % 7));
                sum += count(table, word + "-" + i % 3);
            }
            return sum;
        });
    }
}
