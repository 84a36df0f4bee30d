package java.util;

final class FixedList<E> extends AbstractList<E> {
    private final E[] elements;
    private final boolean isWritable;

    FixedList(E[] elements, boolean isWritable) { this.elements = elements; this.isWritable = isWritable; }

    public int size() { return elements.length; }
    public E get(int index) { return elements[index]; }

    public E set(int index, E element) {
        if (!isWritable) throw new UnsupportedOperationException();
        E old = elements[index];
        elements[index] = element;
        return old;
    }
}
