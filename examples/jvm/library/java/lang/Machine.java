package java.lang;

/** The part of the virtual machine that is written in Java, and the library's way to the part that isn't. */
public final class Machine {
    static native int identityHash(Object object);
    static native Object duplicate(Object object);
    public static native <T> T[] newArrayLike(T[] array, int length);
    static native boolean copyElements(Object from, int start, Object to, int place, int count);
    public static native boolean write(boolean isError, String text);
    public static native boolean flush();
    static native String withCase(String text, boolean isUpper);
    /** Bits 0 to 3 say that it is a letter, in upper case, in lower case, and white space. */
    static native int characterKind(char c);
    public static native String doubleDigits(double value);
    static native String floatDigits(float value);
    /** These two give NaN for what isn't a number. */
    static native double parseDouble(String text);
    static native float parseFloat(String text);

    static void nullPointer() { throw new NullPointerException(); }
    static void divisionByZero() { throw new ArithmeticException("/ by zero"); }
    static void negativeSize(int size) { throw new NegativeArraySizeException(Integer.toString(size)); }
    static void stackOverflow() { throw new StackOverflowError(); }
    static void wrongElement(Object element) { throw new ArrayStoreException(element.getClass().getName()); }
    static void outOfBounds(int index, int length) { throw new ArrayIndexOutOfBoundsException(index, length); }

    static void wrongClass(Object object, Class<?> wanted) {
        throw new ClassCastException(object.getClass(), wanted);
    }

    static void initializerThrew(Throwable thrown) {
        throw thrown instanceof Error error ? error : new ExceptionInInitializerError(thrown);
    }

    static void initializedBadly(Class<?> failed) {
        throw new NoClassDefFoundError("Could not initialize class " + failed.getName());
    }

    static void reportUncaught(Throwable thrown) {
        System.err.print("Exception in thread \"main\" ");
        thrown.printStackTrace();
    }

    // The steps of a record's methods.
    static Object choose(boolean isFirst, Object first, Object second) { return isFirst ? first : second; }
    static int hash(int hash, boolean value) { return 31 * hash + Boolean.hashCode(value); }
    static int hash(int hash, char value) { return 31 * hash + value; }
    static int hash(int hash, int value) { return 31 * hash + value; }
    static int hash(int hash, long value) { return 31 * hash + Long.hashCode(value); }
    static int hash(int hash, float value) { return 31 * hash + Float.hashCode(value); }
    static int hash(int hash, double value) { return 31 * hash + Double.hashCode(value); }
    static int hash(int hash, Object value) { return 31 * hash + java.util.Objects.hashCode(value); }
    static boolean equal(boolean soFar, boolean x, boolean y) { return soFar && x == y; }
    static boolean equal(boolean soFar, char x, char y) { return soFar && x == y; }
    static boolean equal(boolean soFar, int x, int y) { return soFar && x == y; }
    static boolean equal(boolean soFar, long x, long y) { return soFar && x == y; }
    static boolean equal(boolean soFar, float x, float y) { return soFar && Float.compare(x, y) == 0; }
    static boolean equal(boolean soFar, double x, double y) { return soFar && Double.compare(x, y) == 0; }
    static boolean equal(boolean soFar, Object x, Object y) { return soFar && java.util.Objects.equals(x, y); }
}
