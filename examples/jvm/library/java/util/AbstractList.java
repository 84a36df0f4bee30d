package java.util;

public abstract class AbstractList<E> extends AbstractCollection<E> implements List<E> {
    protected int modCount;

    public int hashCode() { return Arrays.hashCode(toArray()); }
    public boolean equals(Object other) { return other instanceof List<?> it && Arrays.equals(toArray(), it.toArray()); }

    public Iterator<E> iterator() {
        return new Iterator<E>() {
            private int next, expected = modCount;

            public boolean hasNext() { return next != size(); }

            public E next() {
                if (modCount != expected) throw new ConcurrentModificationException();
                if (next >= size()) throw new NoSuchElementException();
                return get(next++);
            }

            public void remove() {
                AbstractList.this.remove(--next);
                expected = modCount;
            }
        };
    }
}
