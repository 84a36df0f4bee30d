package java.lang.invoke;

/** javac writes a lambda only if it can see this. The virtual machine does the work itself. */
public final class LambdaMetafactory {
    public static native CallSite metafactory(
            MethodHandles.Lookup host, String name, MethodType site, MethodType erased, MethodHandle target, MethodType actual);
}

class CallSite {}

class MethodHandle {}

class MethodType {}

class MethodHandles {
    static class Lookup {}
}
