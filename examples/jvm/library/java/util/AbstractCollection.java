package java.util;

public abstract class AbstractCollection<E> implements Collection<E> {
    public String toString() { return Arrays.toString(toArray()); }
}
