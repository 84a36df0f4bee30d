package java.util;

import java.util.function.Predicate;

public interface Collection<E> extends Iterable<E> {
    int size();
    default boolean isEmpty() { return size() == 0; }
    default boolean add(E element) { throw new UnsupportedOperationException(); }
    default void clear() { removeIf(element -> true); }
    default Object[] toArray() { return toArray(new Object[0]); }

    default boolean contains(Object sought) {
        for (E element : this) if (Objects.equals(sought, element)) return true;
        return false;
    }

    default boolean addAll(Collection<? extends E> others) {
        int before = size();
        for (Object element : others.toArray()) add((E) element);
        return size() != before;
    }

    default boolean remove(Object sought) {
        for (Iterator<E> it = iterator(); it.hasNext(); ) {
            if (!Objects.equals(sought, it.next())) continue;
            it.remove();
            return true;
        }
        return false;
    }

    default boolean removeIf(Predicate<? super E> isUnwanted) {
        int before = size();
        for (Iterator<E> it = iterator(); it.hasNext(); ) if (isUnwanted.test(it.next())) it.remove();
        return size() != before;
    }

    default <T> T[] toArray(T[] array) {
        if (array.length < size()) array = Machine.newArrayLike(array, size());
        int i = 0;
        for (E element : this) array[i++] = (T) element;
        if (i < array.length) array[i] = null;
        return array;
    }
}
