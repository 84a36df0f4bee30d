package java.lang;

public class Object {
    public final native Class<?> getClass();
    public int hashCode() { return Machine.identityHash(this); }
    public boolean equals(Object other) { return this == other; }
    public String toString() { return getClass().getName() + "@" + Integer.toHexString(hashCode()); }

    protected Object clone() throws CloneNotSupportedException {
        if (!(this instanceof Cloneable)) throw new CloneNotSupportedException(getClass().getName());
        return Machine.duplicate(this);
    }
}
