package java.lang;

public final class Class<T> {
    private long hub;

    private Class() {}

    public native String getName();
    public native boolean isInterface();
    private native String ownSimpleName();
    private native Class<? super T> parent();
    private native boolean hasSubtype(Class<?> other);
    private native T[] constants();

    public boolean isArray() { return getName().startsWith("["); }
    public boolean isInstance(Object object) { return object != null && hasSubtype(object.getClass()); }
    public boolean isAssignableFrom(Class<?> other) { return hasSubtype(java.util.Objects.requireNonNull(other)); }
    public Class<? super T> getSuperclass() { return isInterface() ? null : parent(); }
    public T[] getEnumConstants() { return getSuperclass() == Enum.class ? constants() : null; }
    public boolean desiredAssertionStatus() { return false; }
    public String toString() { return (isInterface() ? "interface " : "class ") + getName(); }

    public String getSimpleName() {
        if (!isArray()) return ownSimpleName();
        String name = getName();
        int depth = name.lastIndexOf('[') + 1, primitive = "ZBCSIJFD".indexOf(name.charAt(depth));
        String[] primitives = {"boolean", "byte", "char", "short", "int", "long", "float", "double"};
        int start = Math.max(depth, Math.max(name.lastIndexOf('.'), name.lastIndexOf('$'))) + 1;
        return (primitive >= 0 ? primitives[primitive] : name.substring(start, name.length() - 1)) + "[]".repeat(depth);
    }
}
