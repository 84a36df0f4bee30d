/** Ends badly, in the way that its argument names. */
public class Failures {
    static native void elsewhere();

    public static void main(String[] args) {
        System.out.print("begun");
        switch (args[0]) {
            case "class" -> new Thread();
            case "method" -> args.notify();
            case "field" -> System.out.print(System.in);
            case "native" -> elsewhere();
            case "memory" -> System.out.print(new long[Integer.MAX_VALUE].length);
            case "throw" -> throw new Error("why");
            default -> System.exit(7);
        }
    }
}
