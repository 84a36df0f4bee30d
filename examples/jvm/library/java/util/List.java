package java.util;

public interface List<E> extends Collection<E> {
    E get(int index);
    default E set(int index, E element) { throw new UnsupportedOperationException(); }
    default void add(int index, E element) { throw new UnsupportedOperationException(); }
    default E remove(int index) { throw new UnsupportedOperationException(); }

    default int indexOf(Object sought) {
        for (int i = 0; i < size(); i++) if (Objects.equals(sought, get(i))) return i;
        return -1;
    }

    default void sort(Comparator<? super E> order) {
        E[] elements = (E[]) toArray();
        Arrays.sort(elements, order);
        for (int i = 0; i < elements.length; i++) set(i, elements[i]);
    }

    static <E> List<E> of(E... elements) {
        for (E element : elements) Objects.requireNonNull(element);
        return new FixedList<>(elements.clone(), false);
    }

    static <E> List<E> of() { return of((E[]) new Object[] {}); }
    static <E> List<E> of(E a) { return of((E[]) new Object[] {a}); }
    static <E> List<E> of(E a, E b) { return of((E[]) new Object[] {a, b}); }
    static <E> List<E> of(E a, E b, E c) { return of((E[]) new Object[] {a, b, c}); }
    static <E> List<E> of(E a, E b, E c, E d) { return of((E[]) new Object[] {a, b, c, d}); }
    static <E> List<E> of(E a, E b, E c, E d, E e) { return of((E[]) new Object[] {a, b, c, d, e}); }
}
