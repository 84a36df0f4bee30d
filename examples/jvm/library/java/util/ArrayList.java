package java.util;

public class ArrayList<E> extends AbstractList<E> {
    private Object[] elements;
    private int size;

    public ArrayList() { this(4); }
    public ArrayList(int capacity) { elements = new Object[capacity]; }
    public ArrayList(Collection<? extends E> others) { elements = others.toArray(); size = elements.length; }

    public int size() { return size; }
    public E get(int index) { return (E) elements[Objects.checkIndex(index, size)]; }

    public void ensureCapacity(int capacity) {
        if (capacity <= elements.length) return;
        Object[] larger = new Object[Math.max(capacity, 2 * size)];
        System.arraycopy(elements, 0, larger, 0, size);
        elements = larger;
    }

    public E set(int index, E element) {
        E old = get(index);
        elements[index] = element;
        return old;
    }

    public boolean add(E element) {
        ensureCapacity(size + 1);
        elements[size++] = element;
        modCount++;
        return true;
    }

    public void add(int index, E element) {
        Objects.checkIndex(index, size + 1);
        add(null);
        System.arraycopy(elements, index, elements, index + 1, size - 1 - index);
        elements[index] = element;
    }

    public E remove(int index) {
        E old = get(index);
        if (index < --size) System.arraycopy(elements, index + 1, elements, index, size - index);
        elements[size] = null;
        modCount++;
        return old;
    }

    public void clear() {
        Arrays.fill(elements, 0, size, null);
        size = 0;
        modCount++;
    }
}
