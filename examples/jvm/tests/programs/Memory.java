/** Objects that move, old objects that point to young ones, and objects that are never allocated. */
public class Memory {
    static final class Tree {
        final Tree left, right;
        Object note;

        Tree(int depth) {
            left = depth == 0 ? null : new Tree(depth - 1);
            right = depth == 0 ? null : new Tree(depth - 1);
        }

        int count() { return left == null ? 1 : 1 + left.count() + right.count(); }
    }

    static final class Cell {
        byte tiny;
        char letter;
        float single;
        long wide;
        Cell next;
    }

    static Cell escaped;

    /** The cells exist only once the rare branch has been taken. */
    static long rarely(int i) {
        Cell first = new Cell(), second = new Cell();
        first.next = second;
        first.tiny = (byte) -i;
        second.letter = (char) -i;
        second.single = i / 3f;
        first.wide = (long) i << 33;
        if (i == 1900) escaped = first;
        return first.tiny + second.letter + first.wide;
    }

    static int overflow(int depth, Object kept) {
        return overflow(depth + 1, kept) + kept.hashCode();
    }

    public static void main(String[] args) {
        Tree old = new Tree(6);
        Object[] large = new Object[200_000];
        int identity = old.hashCode();
        long sum = 0;
        for (int i = 0; i < 2000; i++) {
            Tree young = new Tree(i % 3);
            int own = young.hashCode();
            old.left.note = young;
            if (i % 200 == 0) large[i * 97] = new int[] {i};
            byte[] garbage = new byte[i % 50 == 0 ? 3 << 20 : 30_000];
            sum += garbage[i] + (garbage[i + 1] = 1) + ((Tree) old.left.note).count() + rarely(i);
            if (own != old.left.note.hashCode()) System.out.println("the hash has changed");
        }
        for (int i = 0; i < 2000; i += 200) sum += ((int[]) large[i * 97])[0];
        System.out.println(sum + " " + old.count() + " " + (identity == old.hashCode()));
        Cell other = escaped.next;
        System.out.println(escaped.tiny + " " + +other.letter + " " + other.single + " " + escaped.wide + " " + other.next);
        for (int i = 0; i < 3; i++) {
            try {
                overflow(0, old);
            } catch (StackOverflowError error) {
                System.out.println(error);
            }
        }
    }
}
