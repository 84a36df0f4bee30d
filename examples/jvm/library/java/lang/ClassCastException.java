package java.lang;

public class ClassCastException extends RuntimeException {
    private Class<?> actual, wanted;

    public ClassCastException() {}
    public ClassCastException(String message) { super(message); }
    ClassCastException(Class<?> actual, Class<?> wanted) { this.actual = actual; this.wanted = wanted; }

    public String getMessage() {
        if (actual == null) return super.getMessage();
        return "class " + actual.getName() + " cannot be cast to class " + wanted.getName();
    }
}
